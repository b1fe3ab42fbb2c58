"""Models that were stored in format version 1 must keep working.

Running this file with PYTHONPATH=tests wrote the archive. Once a version is released, never write it again.
"""

import json
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import shortlist
from shortlist._registry import LEARNERS
from shortlist_pipeline import load_model, save_model
from support.birds import bird_table
from support.commands import BIRDS, ok, table
from support.generated import partial_label_data

ARCHIVE = Path(__file__).with_name("version-1.zip")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-1")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


def test_each_learner_scores_as_it_did(stored):
    expected = json.loads((stored / "expected.json").read_text())
    assert len(expected["scores"]) == 15
    for name, scores in expected["scores"].items():
        model = load_model(stored / name)
        np.testing.assert_allclose(model.decision_function(expected["X"]), scores, atol=1e-4, err_msg=name)
        assert model.predict(expected["X"]).tolist() == expected["predicted"][name], name


def test_the_commands_model_labels_as_it_did(stored):
    with chdir(stored):
        ok("predict birds new.csv --out now.csv")
        now, then = table("now.csv"), table("then.csv")
    assert now[["id", "label"]].equals(then[["id", "label"]])
    np.testing.assert_allclose(now["confidence"], then["confidence"], atol=1e-4)


def write_archive():
    X, Y, _ = partial_label_data(n=35, d=3, q=3)
    expected = {"X": X[30:].tolist(), "scores": {}, "predicted": {}}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in LEARNERS:
            model = getattr(shortlist, name)().fit(X[:30], Y[:30])
            save_model(model, name)
            expected["scores"][name] = model.decision_function(X[30:]).tolist()
            expected["predicted"][name] = model.predict(X[30:]).tolist()
        Path("expected.json").write_text(json.dumps(expected))
        bird_table(40)[0].to_csv("birds.csv", index=False)
        bird_table(5, seed=1)[0].assign(seconds=None).to_csv("new.csv", index=False)
        ok(f"fit {BIRDS} --scale standard --out birds")
        ok("predict birds new.csv --out then.csv")
        with zipfile.ZipFile(ARCHIVE, "w") as archive:
            for path in sorted(filter(Path.is_file, Path().rglob("*"))):
                archive.writestr(zipfile.ZipInfo(path.as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    write_archive()
