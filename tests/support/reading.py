"""Comparing data sets, and writing the files that the readers' tests need."""

import h5py
import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def lists(matrix):
    return dense(matrix).tolist()


def label_sets(data, field="candidates"):
    return [{data.label_names[label] for label in np.flatnonzero(row)} for row in dense(getattr(data, field))]


def assert_same(actual, expected):
    for name in ("X", "candidates", "truth", "ids", "groups", "folds", "truth_known"):
        assert_array_equal(dense(getattr(actual, name)), dense(getattr(expected, name)), err_msg=name)
    assert (actual.label_names, actual.feature_names) == (expected.label_names, expected.feature_names)
    assert (actual.test is None) == (expected.test is None)
    if actual.test is not None:
        assert_same(actual.test, expected.test)


def save_v73(path, **variables):
    """Write arrays, sparse matrices, lists of text and dictionaries as MATLAB's -v7.3 does."""
    with h5py.File(path, "w", userblock_size=512) as file:
        _put(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _put(group, variables):
    for name, value in variables.items():
        if isinstance(value, dict):
            _put(group.create_group(name), value)
        elif sparse.issparse(value):
            columns, parts = sparse.csc_array(value), group.create_group(name)
            parts["data"], parts["ir"], parts["jc"] = (
                columns.data,
                np.uint64(columns.indices),
                np.uint64(columns.indptr),
            )
            parts.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        elif isinstance(value, list):
            cells = group.create_dataset(name, (1, len(value)), dtype=h5py.ref_dtype)
            for index, text in enumerate(value):
                cell = group.file.create_dataset(f"#refs#/{name}{index}", data=np.uint16([[ord(c)] for c in text]))
                cell.attrs["MATLAB_class"] = np.bytes_("char")
                cells[0, index] = cell.ref
        else:
            group[name] = value.T
            group[name].attrs["MATLAB_class"] = np.bytes_("double")
