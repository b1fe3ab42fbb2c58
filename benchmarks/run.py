"""Measure the figures of docs/performance.md. Nothing else should be running.

    python benchmarks/run.py --data DIR [kernels] [neighbors] [sweep] [scale]

DIR holds the public data sets at any depth; parts that need it are left out without it. `scale` needs 60 GB of disk
in the temporary folder.
"""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import kernels
import neighbors
import scale
import sweeps

PARTS = ("kernels", "neighbors", "sweep", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the sweeps' runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    parts = options.parts or PARTS
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with TemporaryDirectory(prefix="shortlist-benchmark-") as scratch:
        if "kernels" in parts:
            kernels.hale_round()
        if "kernels" in parts and options.data:
            kernels.ipal(options.data)
        if "neighbors" in parts:
            neighbors.auto_rule()
        if "sweep" in parts and options.data:
            sweeps.cimap_uci(options.data.resolve(), options.keep or Path(scratch))
        if "scale" in parts:
            scale.scale(Path(scratch))


if __name__ == "__main__":
    main()
