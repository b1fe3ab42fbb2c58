"""Cache keys: SHA-256 of content and parameters. Dask's own tokens change between its versions."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse

import shortlist


@cache
def _library_digest() -> str:
    """Stands for the code of every block function, so that nothing is reused after one of them has changed."""
    files = sorted(Path(shortlist.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def content_key(*values: Any) -> str:
    digest = hashlib.sha256(_library_digest().encode())
    for leaf in leaves(values):
        if isinstance(leaf, np.ndarray):
            digest.update(f"{leaf.dtype}{leaf.shape}".encode())
            digest.update(repr(leaf.tolist()).encode() if leaf.dtype.kind in "OT" else np.ascontiguousarray(leaf).data)
        else:
            digest.update(f"{getattr(leaf, 'key', None) or leaf!r};".encode())
    return digest.hexdigest()[:32]


def leaves(value: Any) -> Iterator[Any]:
    """What a block function's argument is made of: arrays, plain values, and stored things that have a `key`."""
    if isinstance(value, np.generic):
        yield value.item()
    elif isinstance(value, np.ndarray | str | bytes | int | float | slice | range | np.dtype | None) or hasattr(
        value, "key"
    ):
        yield value
    elif sparse.issparse(value):
        matrix = value.tocsr()
        yield from leaves(
            ("csr", matrix.shape, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        )
    elif isinstance(value, list | tuple):
        yield len(value)
        for item in value:
            yield from leaves(item)
    elif isinstance(value, Mapping):
        yield from leaves(sorted(value.items()))
    elif is_dataclass(value) and not isinstance(value, type):
        yield from leaves([type(value).__qualname__, *(getattr(value, f.name) for f in fields(value) if f.init)])
    elif isinstance(value, partial):
        yield from leaves((value.func, value.args, value.keywords))
    elif isinstance(value, FunctionType) and "<" not in value.__qualname__:
        yield f"{value.__module__}.{value.__qualname__}"
    else:
        raise TypeError(f"A block function cannot take a {type(value).__name__}: its content cannot be identified.")
