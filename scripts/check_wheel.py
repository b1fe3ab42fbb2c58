"""Build the wheel, install it outside the checkout and run the demo from there.

The dependencies are those of the running Python, so that nothing is downloaded twice.
"""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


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
        elsewhere = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(work / "site")}, "text": True}
        homes = "import shortlist, shortlist_pipeline as p; print(shortlist.__file__, p.__file__)"
        if subprocess.check_output([sys.executable, "-c", homes], **elsewhere).count(str(work.name)) != 2:
            sys.exit("The checkout was imported in place of the wheel.")
        (work / "cluster.yaml").write_text("workers: 1\ndashboard: 127.0.0.1:0\n")  # each worker would compile anew
        subprocess.run([work / "site/bin/shortlist", "demo", "--out", "demo"], check=True, **elsewhere)
        print(f"{wheel.name} ran the demo; its report has {(work / 'demo/report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
