"""MATLAB files. Up to version 7 SciPy loads them whole; version 7.3 is HDF5, and is read in bands."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from shortlist._readers.formats.matlab_check import check_structure
from shortlist._readers.limits import check_claim
from shortlist._readers.table import OpenRequest, Table, damage_reported
from shortlist._readers.variables import Compressed, Dense, Variable
from shortlist._readers.workspace import workspace_tables

_MAX_NESTING = 3


def tables(path: Path, request: OpenRequest) -> list[Table]:
    with damage_reported(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            file = h5py.File(path, "r")  # closed when its last array is released
            variables = dict(_stored(path, file, "", transposed=file.userblock_size > 0))
        else:
            with warnings.catch_warnings(action="ignore"), path.open("rb") as content:
                check_structure(path)
                variables = dict(_loaded(io.loadmat(content), ""))
    return workspace_tables(path, variables, request, matlab=True)


def _loaded(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Variable]]:
    for name, value in fields.items():
        if sparse.issparse(value):
            columns = value if value.format == "csc" else value.tocsc()
            yield prefix + name, Compressed(columns.data, columns.indices, columns.indptr, columns.shape, by_row=False)
        elif not isinstance(value, np.ndarray) or name.startswith("__"):
            continue
        elif value.dtype.names:
            if value.size == 1 and prefix.count(".") < _MAX_NESTING:
                yield from _loaded({field: value[field].item() for field in value.dtype.names}, f"{prefix}{name}.")
        elif value.dtype.kind != "O":
            yield prefix + name, Dense(value)
        elif all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" and cell.size <= 1 for cell in value.flat):
            yield prefix + name, Dense(np.array(["".join(cell) for cell in value.flat]))


def _stored(path: Path, group: h5py.Group, prefix: str, transposed: bool) -> Iterator[tuple[str, Variable]]:
    for name in group:
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        item = group[name]
        if isinstance(item, h5py.Group) and "MATLAB_sparse" in item.attrs:
            pointers, data, indices = (
                _backed(path, item[part]) if part in item else np.zeros(0) for part in ("jc", "data", "ir")
            )
            shape = (int(item.attrs["MATLAB_sparse"]), pointers.shape[0] - 1)
            yield prefix + name, Compressed(data, indices, pointers, shape, by_row=False)
        elif isinstance(item, h5py.Group):
            if prefix.count(".") < _MAX_NESTING:
                yield from _stored(path, item, f"{prefix}{name}.", transposed)
        elif isinstance(item, h5py.Dataset) and item.shape and not item.attrs.get("MATLAB_empty"):
            _backed(path, item)
            if _is_text(item):
                yield prefix + name, Dense(np.array(_text(item)))
            elif not h5py.check_ref_dtype(item.dtype):
                yield prefix + name, Dense(item, flipped=transposed or "MATLAB_class" in item.attrs)
            elif item.size and _is_text(group[item[(0,) * item.ndim]]):
                cells = [_backed(path, group[cell]) for cell in item[()].flat]
                yield prefix + name, Dense(np.array(["".join(_text(cell)) for cell in cells]))


def _backed(path: Path, array: h5py.Dataset) -> h5py.Dataset:
    """HDF5 lets an array of any size take no room, or lie in other files."""
    if array.external or array.is_virtual:
        raise ValueError(f"{array.name} is stored in another file")
    check_claim(
        f"{path}, {array.name.lstrip('/')!r}", array.nbytes, min(array.id.get_storage_size(), path.stat().st_size)
    )
    return array


def _is_text(item: Any) -> bool:
    return item.attrs.get("MATLAB_class") in (b"char", "char")


def _text(array: h5py.Dataset) -> list[str]:
    if array.attrs.get("MATLAB_empty"):
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(array[()].T)]
