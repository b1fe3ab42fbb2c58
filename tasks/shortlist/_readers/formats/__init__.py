"""The formats that can be read. A new one is a module with ``tables(path, request)`` and a line in `FORMATS`."""

from typing import NamedTuple


class Format(NamedTuple):
    """A format's module, its usual suffixes, and a pattern that only the start of such a file matches."""

    module: str
    suffixes: tuple[str, ...]
    signature: str | None = None


_PAIR_LINE = r"[-+\d., \t]*[ \t](qid:\d+[ \t]+)?\d+:[-+.\deE]+([ \t]+\d+:[-+.\deE]*)*+[ \t]*(#.*|\d*)(\n|\Z)"

FORMATS = {
    "mat": Format("matlab", (".mat",), r"MATLAB \d\.\d MAT-file|\x89HDF"),
    "npz": Format("npz", (".npz",), r"(?s)PK\x03\x04.{26}[ -~]+?\.npy"),
    "excel": Format("excel", (".xlsx", ".xlsm"), r"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "parquet": Format("parquet", (".parquet", ".pq"), r"PAR1\x15"),
    "arff": Format("arff", (".arff",), r"(?i)(\s|%.*)*+@relation\s"),
    "libsvm": Format("libsvm", (".libsvm", ".svm", ".svmlight"), rf"([-+\d., \t]*(#.*)?\n)*+(?=.*:){_PAIR_LINE}"),
    "csv": Format("delimited", (".csv", ".tsv", ".tab")),
}
