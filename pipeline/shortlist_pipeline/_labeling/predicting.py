"""`predict`: label new rows with a stored model."""

from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from shortlist._blocks import Block, Rows, fixed_spans, is_csr, map_blocks, map_rows, row_bytes, spans
from shortlist._errors import InputError
from shortlist._readers import VERSION, feature_names, listed
from shortlist_pipeline._labeling.data import Data
from shortlist_pipeline._labeling.label_table import verdict_columns
from shortlist_pipeline._labeling.verdicts import Verdicts, among_all_labels
from shortlist_pipeline._labeling.workspace import Workspace
from shortlist_pipeline._messages import counted, log
from shortlist_pipeline._models import TableModel, load_model
from shortlist_pipeline._models.folder import is_opened_lazily, read_manifest
from shortlist_pipeline._outputs.tables import write_table
from shortlist_pipeline._store import Location


def predict(
    address: Location, source: str, reading: dict[str, Any], out: Location, force: bool, workspace: Workspace
) -> str:
    """Write the table. Returns a line for the user."""
    manifest = read_manifest(address)
    model = _with_schema(load_model(address))
    data = workspace.open(source, reading | {"schema": model.schema})
    if "candidates" in reading:
        log.info("The candidates play no part in a prediction. `shortlist clean` chooses among them.")
    workspace.require_access(readable=address)
    X = _model_features(model, data)
    blocks = spans(data.n_rows, row_bytes(X) + 64 * len(model.label_names))
    if is_opened_lazily(manifest):  # the learner itself goes through its rows block by block
        verdicts = among_all_labels(model, X)
    elif workspace.client is None:
        verdicts = Verdicts(*map_blocks("predict", _predict_block, blocks, X, model))
    else:
        verdicts = Verdicts(*map_blocks("predict", _predict_from_store, blocks, X, str(address), manifest["checksum"]))
    columns = (verdict_columns(span, verdicts, data.ids, model.label_names) for span in fixed_spans(data.n_rows, 512))
    write_table(out, map(pa.table, columns), force)
    return f"Labelled {counted(data.n_rows, 'row')}."


def _predict_block(span: slice, X: Rows, model: TableModel) -> tuple[Block, ...]:
    return tuple(among_all_labels(model, X[span]))


def _predict_from_store(span: slice, X: Rows, address: str, checksum: str) -> tuple[Block, ...]:
    return _predict_block(span, X, _opened(address, checksum))


@lru_cache(maxsize=1)
def _opened(address: str, checksum: str) -> TableModel:
    """A worker opens the model once for all its blocks."""
    if read_manifest(Location(address))["checksum"] != checksum:
        raise InputError(f"{address}: this model was replaced while it was in use. Run the command again.")
    return _with_schema(load_model(address))


def _with_schema(model: Any) -> TableModel:
    """A learner that was saved from Python takes columns of numbers: by name if it knows any, or else by position."""
    if not isinstance(model, TableModel):
        learner = copy(model)
        names = vars(learner).pop("feature_names_in_", None)  # the reader matches them, and hands on a bare matrix
        labels = [str(name) for name in learner.classes_.tolist()]
        model = TableModel(learner, learner._task, labels, None if names is None else list(names), None, None)
    if model.schema is not None:
        return model
    columns = model.feature_names or [str(at) for at in range(model.learner.n_features_in_)]
    schema = {
        "version": VERSION,
        "encodings": [{"kind": "number", "columns": columns}],
        "dtype": "float64",
        "sparse": False,
        "has_names": model.feature_names is not None,
        "n_columns": len(columns),
        "positions": None,
        "id": None,
        "labels": model.label_names,
        "settled": {},
    }
    return replace(model, feature_names=columns, schema=schema)


def _model_features(model: TableModel, data: Data) -> Rows:
    """A file was read by the model's schema, but a store has its own features, in its own order."""
    assert model.schema is not None
    wanted, own = feature_names(model.schema), data.feature_names
    if own == wanted:
        return data.X
    if own is None or not model.schema["has_names"] or not (data.schema or {"has_names": True})["has_names"]:
        if data.X.shape[1] == len(wanted):
            return data.X
        raise InputError(
            f"{data.source}: has {data.X.shape[1]} features, but the model has {len(wanted)}, and without names they "
            "are matched by position. Import the data with the same columns."
        )
    places = {name: at for at, name in enumerate(own)}
    encodings = (data.schema or {}).get("encodings", [])
    categorical = tuple(f"{each['columns'][0]}=" for each in encodings if each["kind"] == "category")
    if missing := [name for name in wanted if name not in places and not name.startswith(categorical)]:
        raise InputError(
            f"{data.source}: lacks features that the model has: {listed(missing)}. Import the data with those "
            "columns, or give `predict` the file itself."
        )
    return map_rows(_columns_at, data.X, args=(np.array([places.get(name, len(own)) for name in wanted]),))


def _columns_at(block: Block, places: np.ndarray) -> Block:
    """The place after the last column stands for zeros: a category that none of these rows has."""
    if is_csr(block):
        widened = sparse.csr_array((block.data, block.indices, block.indptr), (block.shape[0], block.shape[1] + 1))
        return widened[:, places].sorted_indices()
    return np.ascontiguousarray(np.pad(block, ((0, 0), (0, 1)))[:, places])
