"""The tables, folds and grids on which tuning and fitting are timed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from python_speech_features import mfcc
from scipy.sparse import csr_matrix
from sklearn.datasets import load_svmlight_file, make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from speakerid import audio

WIDE = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
FRAMES = {"4 speakers": [141, 206, 169, 132], "10 speakers": [300] * 10}
GENERATED = {"5,000 generated rows": 5_000, "20,000 generated rows": 20_000}


def _parity(X):
    return np.prod(X, axis=1) > 0


def _clusters(random, rows):
    cluster = random.integers(600, size=rows)
    X = random.normal(size=(600, 8))[cluster] + 0.15 * random.normal(size=(rows, 8))
    return X, np.where(X[:, 0] > 0, 2, cluster % 2)


def _labelled(kind, columns, rule):
    def draw(random, rows):
        X = random.uniform(-1, 1, (rows, columns))
        X = np.sign(X) if kind == "signs" else X
        return X, rule(X).astype(int)

    return draw


# Tables whose easy part a small sample learns, while it sees nothing of the rest.
HIDDEN = {
    "parity beside an easy class": _labelled(
        "signs", 12, lambda X: np.where(X[:, 0] > 0, 2, _parity(X[:, 1:7]))
    ),
    "parity within two classes": _labelled(
        "signs", 12, lambda X: (X[:, 0] > 0) | _parity(X[:, 1:7])
    ),
    "uneven parity": _labelled(
        "signs", 12, lambda X: (X[:, 0] > 0) | (_parity(X[:, 1:6]) & (X[:, 6] > 0))
    ),
    "fine checkerboard": _labelled(
        "reals", 2, lambda X: np.where(X[:, 0] > 0, 2, _parity(np.sin(5 * np.pi * X)))
    ),
    "product of four columns": _labelled(
        "reals", 7, lambda X: (X[:, 0] > 0.3) | _parity(X[:, 1:5])
    ),
    "thin shells": _labelled(
        "reals", 3, lambda X: (X[:, 0] > 0) | (np.sin(18 * np.linalg.norm(X, axis=1)) > 0)
    ),
    "many small clusters": _clusters,
    "parity among 20 columns": _labelled(
        "signs", 20, lambda X: np.where(X[:, 0] > 0, 2, _parity(X[:, 1:4]))
    ),
    "a product among 30 columns": _labelled(
        "reals", 30, lambda X: (X[:, 0] > 0) | _parity(X[:, 1:3])
    ),
    "parity in a quarter of the rows": _labelled(
        "signs",
        11,
        lambda X: np.where(X[:, 0] + X[:, 1] < 2, 2 + (X[:, 0] > 0), _parity(X[:, 2:8])),
    ),
    "parity that decides a close case": _labelled(
        "signs", 12, lambda X: X[:, :3].sum(axis=1) + 2 * np.prod(X[:, 3:8], axis=1) > 0
    ),
}


@dataclass(frozen=True)
class Task:
    """Rows to tune on, the fold that holds each one out, and rows for a final test."""

    X: np.ndarray
    y: np.ndarray
    fold: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def splits(self):
        return [(np.flatnonzero(self.fold != k), np.flatnonzero(self.fold == k)) for k in range(3)]


def fine(name: str) -> dict[str, np.ndarray]:
    """A window 0.1 apart in log2; for the larger tables gamma is 0.5 apart."""
    gammas = 5 if name in ("10 speakers", "satimage") else 21
    return {"C": 2.0 ** np.linspace(0, 2, 21), "gamma": 2.0 ** np.linspace(-5, -3, gammas)}


def load(data: Path, name: str, seed: int = 0) -> Task:
    """A table in ``FRAMES``, ``GENERATED`` or ``HIDDEN``, or one of UCI split 70/30 by the seed."""
    if name in GENERATED:
        return _generated(GENERATED[name], seed)
    if name in HIDDEN:
        X, y = HIDDEN[name](np.random.default_rng(seed), 4_500 + 5_000)
        return _scaled(StandardScaler(), X[:4_500], y[:4_500], X[4_500:], y[4_500:])
    return (
        _speakers(data, FRAMES[name], seed) if name in FRAMES else _uci(data / "uci" / name, seed)
    )


def text(rows: int, columns: int, words: int = 150) -> tuple[csr_matrix, np.ndarray]:
    """Tf-idf rows of words drawn by Zipf's law. The two classes differ in a fifth of the words."""
    random, y = np.random.default_rng(0), np.arange(rows) % 2
    drawn = (columns ** random.uniform(size=(rows, words))).astype(int) - 1
    drawn[:, : words // 5] = drawn[:, : words // 5] // 2 * 2 + y[:, None]
    places = np.arange(rows).repeat(words), drawn.ravel()
    counts = csr_matrix((np.ones(drawn.size), places), shape=(rows, columns))
    return TfidfTransformer().fit_transform(counts), y


def _frames(folder: Path, count: int) -> np.ndarray:
    samples = np.concatenate([audio.read(path) for path in audio.find_audio(str(folder))])
    frames = mfcc(samples, winfunc=np.hamming)
    return frames[np.linspace(0, len(frames) - 1, count).astype(int)]


def _speakers(data: Path, counts: list[int], seed: int) -> Task:
    """Each seed takes the next speakers."""
    corpus = data / "librispeech"
    names = sorted(folder.name for folder in (corpus / "enroll").iterdir())
    names = names[seed * len(counts) :][: len(counts)]
    X = np.vstack([_frames(corpus / "enroll" / n, c) for n, c in zip(names, counts, strict=True)])
    X_test = np.vstack([_frames(corpus / "same-chapter" / name, 500) for name in names])
    scaler, classes = StandardScaler().fit(X), np.arange(len(counts))
    fold = np.concatenate([np.arange(count) * 3 // count for count in counts])
    y, y_test = np.repeat(classes, counts), np.repeat(classes, 500)
    return Task(scaler.transform(X), y, fold, scaler.transform(X_test), y_test)


def _uci(path: Path, seed: int) -> Task:
    X, y = load_svmlight_file(str(path))
    X, X_test, y, y_test = train_test_split(
        X.toarray(), y.astype(int), test_size=0.3, stratify=y, random_state=seed
    )
    return _scaled(MinMaxScaler((-1, 1)), X, y, X_test, y_test)


def _generated(rows: int, seed: int) -> Task:
    options = {"n_informative": 10, "n_redundant": 0, "flip_y": 0.03, "random_state": seed}
    X, y = make_classification(rows + 10_000, 20, **options)
    return _scaled(StandardScaler(), X[:rows], y[:rows], X[rows:], y[rows:])


def _scaled(scaler, X, y, X_test, y_test) -> Task:
    fold = np.empty(len(y), int)
    for number, (_, test) in enumerate(StratifiedKFold(3).split(X, y)):
        fold[test] = number
    return Task(scaler.fit_transform(X), y, fold, scaler.transform(X_test), y_test)
