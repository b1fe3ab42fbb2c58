"""Noise that depends on the features, and a user's own."""

import uuid

import numpy as np
import pandas as pd
import pytest

from shortlist import InputError
from support.sweeps import bird_spec, bird_table, redone, run, spec_file

NEXT_LABEL = """
import numpy as np

def add(X, truth, *, random_state, above):
    return truth | (np.roll(truth, {}, axis=1) * (X[:, :1] > above))
"""


def candidates_of(tmp_path, spec):
    results = run(spec, tmp_path / "run").results
    assert results["status"].eq("ok").all()
    rows = pd.read_parquet(tmp_path / "run/predictions").merge(results[["fit_id", "noise"]]).sort_values("row")
    return results, {noise: list(map(set, own["candidates"])) for noise, own in rows.groupby("noise")}


def test_confused_labels_differ_from_even_ones_and_keep_the_truth(tmp_path):
    noise = [{"p": 0.5, "r": 1}, {"p": 0.5, "r": 1, "confused": True}]
    _, found = candidates_of(tmp_path, bird_spec(tmp_path, noise=noise, keep_predictions=True))
    confused = found["p=0.5, r=1, confused"]
    assert confused != found["p=0.5, r=1"] and np.bincount(list(map(len, confused))).tolist() == [0, 45, 45]
    assert all(bird in labels for bird, labels in zip(bird_table()["bird"], confused, strict=True))


def test_a_users_function_makes_the_candidates_and_an_edit_redoes_its_fits(tmp_path):
    module = f"own_{uuid.uuid4().hex}"
    noise = {"function": f"{module}:add", "params": {"above": [0, 99]}}
    spec = spec_file(tmp_path, bird_spec(tmp_path, noise=noise, keep_predictions=True))
    (tmp_path / f"{module}.py").write_text(NEXT_LABEL.format(1))
    first, found = candidates_of(tmp_path, spec)
    assert [len(labels) == 2 for labels in found[f"{module}:add, above=0"]] == bird_table()["pitch"].gt(0).tolist()
    assert found[f"{module}:add, above=99"] == [{bird} for bird in bird_table()["bird"]]
    (tmp_path / f"{module}.py").write_text(NEXT_LABEL.format(2))
    assert len(redone(first, candidates_of(tmp_path, spec)[0])) == 6


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"confused": True}, "needs r"),
        ({"function": "math:pi"}, "not a function"),
        ({"function": "math:sin", "r": 1}, "under params"),
        ({"params": {"rate": 1}}, "Name it"),
    ],
)
def test_bad_entries(tmp_path, noise, message):
    with pytest.raises(InputError, match=message):
        run(bird_spec(tmp_path, noise=noise), tmp_path / "run")
