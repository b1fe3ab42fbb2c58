"""Run a sweep on workers that share neither a network stack nor files with the client, through a real S3 server.

    micromamba create -p /tmp/seaweed -c conda-forge seaweedfs
    sudo PATH="/tmp/seaweed/bin:$PATH" .venv/bin/python scripts/remote_cluster.py

Needs Linux, root, `ip`, `unshare` and `weed`. Three network namespaces are made and removed again: a head with the
scheduler, SeaweedFS and the client, and one for each worker. None of them has a route to anywhere else.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_wine

HEAD = "10.213.0.1"
SCHEDULER = f"tcp://{HEAD}:8786"
RUN = "s3://lab/night"
PYTHON = sys.executable
SHORTLIST = (PYTHON, "-m", "shortlist_pipeline")
SPEC = {
    "folds": 3,
    "scale": "standard",
    "datasets": [{"path": "wine.csv", "truth": "target"}],
    "noise": {"p": [0.3, 0.6], "r": 1},
    "samplers": ["none", "smote"],
    "learners": ["plknn", "hale"],
}
BLOCKWISE = SPEC | {"folds": 2, "noise": {"p": 0.3, "r": 1}, "samplers": "none", "learners": "hale", "block_rows": 64}


class Hosts(ExitStack):
    """The namespaces and the processes in them. The client's folder is hidden from every process but the client."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch, self.laptop = scratch, scratch / "laptop"
        self.laptop.mkdir()
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_ENDPOINT_URL": f"http://{HEAD}:8333",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def add(self, host: str, number: int) -> None:
        name, head = self._namespace(host), self._namespace("head")
        _ip(f"netns add {name}")
        self.callback(_ip, f"netns delete {name}")
        _ip(f"-n {name} link set lo up")
        if host == "head":
            _ip(f"-n {name} link add lan type bridge")
        else:
            _ip(f"-n {head} link add {host} type veth peer name lan netns {name}")
            _ip(f"-n {head} link set {host} master lan up")
        _ip(f"-n {name} address add 10.213.0.{number}/24 dev lan")
        _ip(f"-n {name} link set lan up")

    def serve(self, host: str, *command: str) -> None:
        hide = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs hidden "$0" && exec "$@"', str(self.laptop))
        with (self.scratch / f"{host}.log").open("a") as log:
            process = subprocess.Popen(
                [*self._enter(host), *hide, *command],
                stdout=log,
                stderr=log,
                cwd=self.scratch,
                env=self.variables,
                start_new_session=True,
            )
        self.callback(_end, process)

    def client(self, *command: str, status: int | None = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [*self._enter("head"), *command], cwd=self.laptop, env=self.variables, capture_output=True, text=True
        )
        if status not in (None, done.returncode):
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def shortlist(self, arguments: str, status: int = 0) -> None:
        done = self.client(*SHORTLIST, *arguments.split(), status=status)
        print(f"$ shortlist {arguments}", *(done.stderr + done.stdout).splitlines()[-4:], sep="\n  ", flush=True)

    def _namespace(self, host: str) -> str:
        return f"shortlist-{os.getpid()}-{host}"

    def _enter(self, host: str) -> tuple[str, ...]:
        return ("ip", "netns", "exec", self._namespace(host))


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(2)


def start_services(hosts: Hosts) -> None:
    keys = {"accessKey": hosts.variables["AWS_ACCESS_KEY_ID"], "secretKey": hosts.variables["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (hosts.scratch / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (hosts.scratch / "volumes").mkdir()
    hosts.add("head", 1)
    storage = ("-dir=volumes", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.telemetry=false")
    hosts.serve("head", "weed", "server", f"-ip={HEAD}", *storage, "-s3", "-s3.config=s3.json")
    hosts.serve("head", PYTHON, "-m", "dask", "scheduler", "--host", HEAD, "--dashboard-address", "127.0.0.1:8787")
    for number in (2, 3):
        hosts.add(f"worker{number}", number)
        hosts.serve(f"worker{number}", PYTHON, "-m", "dask", "worker", SCHEDULER, "--nthreads", "1", "--no-dashboard")
    bucket = "import s3fs; s3 = s3fs.S3FileSystem(); s3.makedirs('lab', exist_ok=True); s3.pipe('lab/ready', b'yes')"
    wait_until(lambda: hosts.client(PYTHON, "-c", bucket, status=None).returncode == 0, "SeaweedFS")
    hosts.client(PYTHON, "-c", f"import distributed; distributed.Client('{SCHEDULER}').wait_for_workers(2, 300)")


def require_same(hosts: Hosts, remote: str, local: str) -> None:
    hosts.client(PYTHON, "-c", f"import s3fs; s3fs.S3FileSystem().get_file('{remote}/results.parquet', 'got.parquet')")
    got, expected = (
        pd.read_parquet(hosts.laptop / file).drop(columns=["fit_seconds", "predict_seconds"])
        for file in ("got.parquet", f"{local}/results.parquet")
    )
    pd.testing.assert_frame_equal(got, expected, check_exact=True)
    print(f"All {len(got)} results in {remote} equal those of a local run.", flush=True)


def main() -> None:
    if missing := [program for program in ("ip", "unshare", "weed") if not shutil.which(program)]:
        sys.exit(f"Not on PATH: {', '.join(missing)}.\n\n{__doc__}")
    with tempfile.TemporaryDirectory(prefix="shortlist-") as scratch, Hosts(Path(scratch)) as hosts:
        load_wine(as_frame=True).frame.to_csv(hosts.laptop / "wine.csv", index=False)
        (hosts.laptop / "spec.yaml").write_text(json.dumps(SPEC))
        (hosts.laptop / "blocks.yaml").write_text(json.dumps(BLOCKWISE))
        (hosts.laptop / "whole.yaml").write_text(json.dumps(BLOCKWISE | {"block_rows": None}))
        start_services(hosts)

        print("The workers cannot reach the client's files:")
        hosts.shortlist(f"sweep spec.yaml --out unshared --scheduler {SCHEDULER}", status=2)
        hosts.shortlist(f"cluster check --out {RUN} --scheduler {SCHEDULER}")
        hosts.shortlist(f"sweep spec.yaml --out {RUN} --scheduler {SCHEDULER} --detach")
        wait_until(lambda: ": running" not in hosts.client(*SHORTLIST, "status", RUN).stdout, "the detached sweep")
        hosts.shortlist(f"status {RUN}")
        hosts.shortlist("sweep spec.yaml --out local")
        require_same(hosts, RUN, "local")

        hosts.shortlist(f"sweep blocks.yaml --out s3://lab/blocks --scheduler {SCHEDULER}")
        hosts.shortlist("sweep whole.yaml --out local")
        require_same(hosts, "s3://lab/blocks", "local")


if __name__ == "__main__":
    main()
