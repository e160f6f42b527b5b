import json

import numpy as np
import pytest
import sklearn.svm
from matplotlib.image import imread
from scipy.stats import sem
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score

from speakerid.errors import InputError
from speakerid.evaluation.comparison.tables import LabelledRows
from speakerid.evaluation.comparison.tasks import corpus_task, table_task
from speakerid.evaluation.corpora import read_corpus
from speakerid.features.extraction import embed_recording
from speakerid.features.frontend import open_front_end
from speakerid.tuning import TUNERS


@pytest.fixture
def table(blobs, tmp_path):
    dump_svmlight_file(*blobs[:2], str(tmp_path / "table"), zero_based=False)
    return "table"


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_tuner_reports_what_scikit_learn_finds_at_its_cell(cli, table, blobs, tmp_path):
    rows = records(cli("compare", table, "--json", "--seed", "3", "--plot", "new/searches.png"))
    assert [row["tuner"] for row in rows] == list(TUNERS)
    task = table_task(LabelledRows(*blobs[:2]), seed=3)
    for row in rows:
        svm = sklearn.svm.SVC(C=row["C"], gamma=row["gamma"])
        validated = cross_val_score(svm, *task.train, cv=task.folds).mean()
        assert row["cv_accuracy"] == pytest.approx(validated, abs=0.011)
        assert row["test_accuracy"] == pytest.approx(
            svm.fit(*task.train).score(*task.test), abs=0.023
        )
    assert imread(tmp_path / "new" / "searches.png").std() > 0.1


def test_a_corpus_is_compared_and_a_bad_file_is_reported(cli, voices, tmp_path):
    clips = [f"{path},{path.parent.name}" for path in sorted(voices.glob("test/*/*"))]
    (tmp_path / "bad.wav").write_text("no audio")
    (tmp_path / "list.csv").write_text("\n".join(["path,speaker", *clips, "bad.wav,ada"]))
    codings = "--svm", "lssvm", "--coding", "ova", "--coding", "moc"
    done = cli(
        "compare", "list.csv", "--features", "mfcc", "--tuner", "grid", *codings, "--json", code=2
    )
    assert "bad.wav" in done.stderr
    assert [(row["coding"], row["machines"]) for row in records(done)] == [("ova", 3), ("moc", 2)]
    assert {row["cells"] for row in records(done)} == {25 * 17}
    assert min(row["test_accuracy"] for row in records(done)) > 0.8


def test_repeats_give_the_mean_and_standard_error_of_single_runs_on_a_csv_table(
    cli, table, blobs, tmp_path
):
    lines = [
        ",".join([*map(repr, row.tolist()), f"kind {y}"]) for row, y in zip(*blobs[:2], strict=True)
    ]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c,d,e,Kind", *lines]))
    options = "--tuner", "grid", "--repeats", "3"
    runs = records(cli("compare", table, *options, "--json"))
    assert [run["seed"] for run in runs] == [0, 1, 2]
    scores = [100 * run["test_accuracy"] for run in runs]
    shown = cli("compare", "table.csv", "--target", "kind", *options).stdout
    assert np.ptp(scores) > 0
    assert f"{np.mean(scores):.1f}% +/- {sem(scores):.1f}" in shown
    assert "--target" in cli("compare", "table.csv", code=2).stderr


def test_a_refused_contender_does_not_cost_the_others(cli, table):
    options = "--svm", "lssvm", "--tuner", "grid", "--tuner", "icmd", "--step", "0.02"
    done = cli("compare", table, *options, code=2)
    assert "grid with lssvm" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Tuner", "icmd"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--coding", "moc"], "lssvm"),
        (["--plot", "table"], ".png"),
        (["--speakers", "3"], "a table"),
        (["--c-range", "4", "1"], "--c-range"),
    ],
)
def test_options_that_do_not_fit_are_refused(cli, table, options, cause):
    assert cause in cli("compare", table, *options, code=2).stderr


def test_no_recording_lies_on_both_sides_of_a_split(voices):
    entries, front_end = read_corpus(voices / "test"), open_front_end("mfcc", {}, None)
    source = {
        tuple(vector.astype(float)): entry.clip
        for entry in entries
        for vector in embed_recording(front_end, entry.clip).embeddings
    }
    task = corpus_task(entries, front_end)
    X = task.train.X
    for sides in [(X, task.test.X), *((X[train], X[test]) for train, test in task.folds)]:
        first, second = ({source[tuple(row)] for row in side} for side in sides)
        assert first and second and not first & second


def test_scaling_is_learned_from_the_training_part_alone(blobs):
    X, y, _ = blobs
    task = table_task(LabelledRows(X, y), LabelledRows(X + 1000, y))
    assert np.abs(task.train.X).max() == pytest.approx(1)
    assert task.test.X.min() > 10


def test_a_class_too_small_to_split_is_named(blobs):
    with pytest.raises(InputError, match="class 9 has too few rows"):
        table_task(LabelledRows(blobs[0], np.r_[9, blobs[1][1:]]))
