"""Digests of source code, so that nothing stored is reused after the code that made it has changed."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import shortlist


@cache
def code_digest() -> str:
    """Of our own two packages, as they were when this process first asked."""
    packages = (Path(shortlist.__file__).parent, Path(__file__).parent)
    return _digest(file for package in packages for file in sorted(package.rglob("*.py")))


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files)).hexdigest()
