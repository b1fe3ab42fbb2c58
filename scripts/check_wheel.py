"""Build the wheel, install it outside the checkout and run the demo from there.

The dependencies are those of the running Python, so that nothing is downloaded twice.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def lend_compiled_kernels(site: Path) -> None:
    """Copy what numba has compiled in the checkout. It reuses that only for a source file of the same time."""
    for source in (ROOT / "tasks").rglob("*.py"):
        installed = site / source.relative_to(ROOT / "tasks")
        shutil.copystat(source, installed)
        for kernel in source.parent.glob(f"__pycache__/{source.stem}.*.nb[ic]"):
            (installed.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(kernel, installed.parent / "__pycache__")


def main() -> None:
    with TemporaryDirectory() as folder:
        work = Path(folder)
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", work, ROOT], check=True)
        (wheel,) = work.glob("*.whl")
        sources = {
            path.relative_to(ROOT / layer).as_posix()
            for layer in ("tasks", "pipeline")
            for path in (ROOT / layer).rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }
        if missing := sources - set(zipfile.ZipFile(wheel).namelist()):
            sys.exit(f"The wheel lacks {sorted(missing)}.")
        subprocess.run([*PIP, "install", "--no-deps", "--target", work / "site", wheel], check=True)
        lend_compiled_kernels(work / "site")
        elsewhere = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(work / "site")}, "text": True}
        homes = "import shortlist, shortlist_pipeline as p; print(shortlist.__file__, p.__file__)"
        if subprocess.check_output([sys.executable, "-c", homes], **elsewhere).count(str(work.name)) != 2:
            sys.exit("The checkout was imported in place of the wheel.")
        (work / "cluster.yaml").write_text("workers: 2\ndashboard: 127.0.0.1:0\n")
        subprocess.run([work / "site/bin/shortlist", "demo", "--out", "demo"], check=True, **elsewhere)
        print(f"{wheel.name} ran the demo; its report has {(work / 'demo/report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
