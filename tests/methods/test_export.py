import shutil
import stat
import subprocess
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from speakerid import Recognizer
from speakerid.errors import InputError
from speakerid.recognition import export, training
from speakerid.recognition.export import export_libsvm


@pytest.fixture(scope="module")
def trio(voices):
    team = Recognizer()
    for name in ("ada", "ben", "stranger"):
        team.enroll(name, voices / "test" / name)
    return team.model


@pytest.fixture
def svm_predict(tmp_path):
    if not shutil.which("svm-predict"):
        pytest.skip("needs svm-predict, from the package libsvm-tools")

    def predict(rows, model):
        subprocess.run(["svm-predict", "-q", rows, model, "labels"], cwd=tmp_path, check=True)
        return np.loadtxt(tmp_path / "labels").tolist()

    return predict


def own_votes(model, vectors):
    """The winner of the vote, from the margins that identification uses."""
    vectors, votes = vectors.astype(np.float32), np.zeros((len(vectors), len(model.names)))
    for pair in combinations(range(len(model.names)), 2):
        labels = np.tile(pair, (len(vectors), 1))
        margins = model.machines.margins(vectors, model.rows, model.tuning.gamma, labels)
        votes[:, pair] += margins > 0
    return votes.argmax(axis=1).tolist()


def mixtures(model):
    """Voices between the speakers, many of them near a boundary."""
    blends = np.random.default_rng(0).dirichlet(np.ones(len(model.names)), 500) @ model.centroids
    return blends / np.linalg.norm(blends, axis=1, keepdims=True)


def test_svm_predict_names_the_rows_that_features_writes(cli, model, voices, svm_predict, tmp_path):
    assert "Label 1: ben" in cli("export", "team.model").stdout
    cli("features", voices / "test", "--output", "rows.libsvm")
    X, y = load_svmlight_file(tmp_path / "rows.libsvm", zero_based=False)
    found = svm_predict("rows.libsvm", "team.model")
    assert found == own_votes(Recognizer.load(model).model, X.toarray())
    assert np.array(found)[y >= 0].tolist() == y[y >= 0].tolist()
    assert stat.S_IMODE((tmp_path / "team.model").stat().st_mode) == 0o600


@pytest.mark.parametrize("svm", ["smo", "libsvm", "lssvm", "smooth"])
def test_the_votes_are_the_same_and_missing_pairs_are_fitted(
    trio, svm, svm_predict, tmp_path, monkeypatch
):
    if svm == "libsvm":
        pytest.importorskip("libsvm")
    whole, partial = Recognizer.from_model(trio), Recognizer.from_model(trio)
    whole.train(svm=svm)
    monkeypatch.setattr(training, "NEIGHBOURS", 1)
    partial.train(svm=svm)
    assert len(partial.model.machines.pairs) == 2
    export_libsvm(partial.model, tmp_path / "model")
    vectors = mixtures(trio)
    dump_svmlight_file(vectors, np.zeros(len(vectors)), str(tmp_path / "rows"), zero_based=False)
    found = svm_predict("rows", "model")
    assert found == own_votes(whole.model, vectors)
    assert set(found) == {0, 1, 2}


def test_what_the_format_cannot_hold_is_refused_and_the_old_file_stays(trio, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_SPEAKERS", 2)
    coded = Recognizer.from_model(trio)
    coded.train(svm="lssvm", coding="moc")
    alone = replace(trio, speakers=trio.speakers[:1], machines=None, tuning=None)
    (tmp_path / "out").write_text("earlier")
    for model, reason in ((coded.model, "one-vs-one"), (alone, "two speakers"), (trio, "limit")):
        with pytest.raises(InputError, match=reason):
            export_libsvm(model, tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_model_is_never_overwritten(cli, model):
    before = model.read_bytes()
    assert "destroy" in cli("export", model, code=2).stderr
    assert model.read_bytes() == before
