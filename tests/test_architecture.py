"""Imports run one way: down this list."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FILES = {
    ".".join(path.relative_to(ROOT / layer).with_suffix("").parts).removesuffix(".__init__"): path
    for layer in ("tasks", "pipeline")
    for path in (ROOT / layer).rglob("*.py")
}
PIPELINE_ORDER = [
    "_cli",
    "_labeling",
    "_distributed",
    "_sweep",
    "_training",
    "_review",
    "_report",
    "_outputs",
    "_models",
    "_runs",
    "_cluster",
    "_engines",
    "_store",
]
GATES = {"_blocks", "_readers", "_toolkit", "_errors", "_metric_table"}  # the last two import nothing heavy
LIBRARY_ORDER = ["_votes", "_recommended", "_samplers", "_learners", "_solvers", "neighbors", "_numerics", "_blocks"]


def imports(module):
    """Everything that the module imports anywhere, inside functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in FILES else node.module


def test_the_library_knows_nothing_of_where_it_runs():
    forbidden = {"dask", "distributed", "zarr", "fsspec", "shortlist_pipeline"}
    library = [module for module in FILES if module.split(".")[0] == "shortlist"]
    assert library and not [(m, name) for m in library for name in imports(m) if name.split(".")[0] in forbidden]


@pytest.mark.parametrize(("package", "order"), [("shortlist", LIBRARY_ORDER), ("shortlist_pipeline", PIPELINE_ORDER)])
def test_a_part_imports_only_from_the_parts_below_it(package, order):
    def level(module):
        return next((at for at, part in enumerate(order) if f"{module}.".startswith(f"{package}.{part}.")), None)

    assert {level(module) for module in FILES} >= set(range(len(order)))
    edges = [(module, name) for module in FILES if level(module) is not None for name in imports(module)]
    assert not [(module, name) for module, name in edges if level(name) is not None and level(name) < level(module)]


def test_sweeps_and_labelling_do_not_import_each_other():
    labeling = [module for module in FILES if module.startswith("shortlist_pipeline._labeling")]
    assert labeling and not [name for module in labeling for name in imports(module) if "._sweep" in name]


def test_the_pipeline_reaches_the_librarys_private_parts_only_through_its_gates():
    used = {name for module in FILES if module.startswith("shortlist_pipeline") for name in imports(module)}
    assert {name.removeprefix("shortlist.") for name in used if re.match(r"shortlist\.(.*\.)?_", name)} == GATES


def test_no_two_classes_have_one_name():
    nodes = (node for path in FILES.values() for node in ast.parse(path.read_text()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
    assert not [name for name, count in names.items() if count > 1]


def test_there_is_no_import_cycle():
    TopologicalSorter({module: set(imports(module)) & FILES.keys() for module in FILES}).prepare()


def test_no_private_part_of_a_dependency_is_imported():
    foreign = [(module, name) for module in FILES for name in imports(module) if not name.startswith("shortlist")]
    assert not [(module, name) for module, name in foreign if "._" in name]
