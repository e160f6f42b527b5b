"""The data of the experiments, and the form of their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from scripts.benchmarks import tuning_tables
from scripts.benchmarks.harness import DATA
from scripts.benchmarks.systems import Ours, for_each_clip, librispeech
from speakerid.evaluation.comparison import tables
from speakerid.evaluation.comparison.runs import Run
from speakerid.evaluation.comparison.tasks import Task, table_task
from speakerid.recognition.speaker import ROWS

Rows = Iterator[dict[str, object]]

SETS = {
    "Heart": "heart",
    "Australian": "australian",
    "German": "german.numer",
    "Vehicle": "vehicle",
    "Satimage": "satimage",
}


@dataclass(frozen=True)
class Setting:
    figures: Path
    full: bool

    def save(self, figure: Figure, name: str) -> None:
        figure.savefig(self.figures / f"{name}.png", dpi=80)


def uci_task(name: str, folds: int, sample: int | None = None) -> Task:
    """A 70/30 split; but Satimage has its own test part, and may train on a sample."""
    if name != "Satimage":
        return table_task(uci(SETS[name]), folds=folds)
    train, test = tables.read_tables(DATA / "uci" / "satimage", DATA / "uci" / "satimage.t")
    if sample:
        places = np.arange(len(train.y))
        train = train.take(
            train_test_split(places, train_size=sample, stratify=train.y, random_state=0)[0]
        )
    return table_task(train, test, folds=folds)


def uci(file: str) -> tables.LabelledRows:
    return tables.read_tables(DATA / "uci" / file)[0]


def frames(name: str, speakers: tuple[int, ...] | None = None) -> Task:
    """Standardised MFCC frames in three folds of time, and later frames to test on."""
    loaded = tuning_tables.load(DATA, name)
    train, test = (
        tables.LabelledRows(loaded.X, loaded.y),
        tables.LabelledRows(loaded.X_test, loaded.y_test),
    )
    own, tested = (np.isin(rows.y, speakers or rows.y) for rows in (train, test))
    return Task(train.take(own), test.take(tested), _splits(loaded.fold[own]))


def voices() -> Task:
    """Ten speakers' enrolment windows, tested on their clips from other chapters."""
    system, later = Ours("mfcc"), librispeech("other-chapter")
    names = list(later)[:10]
    model = system.recognizer(for_each_clip(system.recording, librispeech("enroll"), names)).model
    embedded = for_each_clip(system.embed, later, names)
    tested = [(v.vector, name) for name in names for v in embedded[name] if v.speech_seconds]
    rows = [speaker.rows for speaker in model.speakers]
    return Task(
        tables.LabelledRows(np.concatenate(rows, dtype=float), np.repeat(model.names, ROWS)),
        tables.LabelledRows(*map(np.array, zip(*tested, strict=True))),
        _splits(np.tile(np.arange(ROWS) * 3 // ROWS, len(names))),
        speakers=True,
    )


def clusters(rows: int, columns: int, seed: int = 0) -> tables.LabelledRows:
    """NDC data: 100 normal clusters, each labelled by the side of a random plane it centres on."""
    random = np.random.default_rng(seed)
    centres = random.uniform(-1, 1, (100, columns))
    heights = centres @ random.normal(size=columns)
    cluster = random.choice(100, rows, p=random.dirichlet(np.full(100, 2)))
    X = random.normal(size=(rows, columns))
    for number, centre in enumerate(centres):
        shape = random.normal(size=(columns, columns)) * random.uniform(0.1, 0.4) / columns**0.5
        X[cluster == number] = centre + X[cluster == number] @ shape
    return tables.LabelledRows(X, np.where(heights > np.median(heights), 1, -1)[cluster])


def summary(*runs: Run) -> dict[str, object]:
    """The mean accuracy and cost of some runs."""
    mean = {key: np.mean([run.figures[key] for run in runs]) for key in runs[0].figures}
    return {
        "CV accuracy": f"{mean['cv_accuracy']:.1%}",
        "Test accuracy": f"{mean['test_accuracy']:.1%}",
        "Cells": f"{mean['cells']:,.0f}",
        "Processor s": f"{mean['cpu_seconds']:.2f}",
    }


def winner(run: Run) -> dict[str, object]:
    return {f"log2 {name}": f"{np.log2(run.figures[name]):.1f}" for name in ("C", "gamma")}


def _splits(fold: np.ndarray) -> list:
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
