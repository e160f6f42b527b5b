"""Tuning and fitting a team's SVMs. A changed speaker costs only that speaker's pairs."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from speakerid.errors import InputError
from speakerid.recognition import svms
from speakerid.recognition.machines import CodeMachines, PairMachines, pair_keys
from speakerid.recognition.model import Model, Settings, Tuning
from speakerid.recognition.speaker import ROWS, SHRINKAGE, Speaker, shrunk, spread
from speakerid.recognition.svms import Bounds
from speakerid.svm.table import Indices
from speakerid.units import Floats

NEIGHBOURS = 48
"""A speaker gets a machine against this many of the nearest others."""
TUNING_SPEAKERS = 8
"""C and gamma are tuned on this many speakers: those most easily confused."""
CODE_ROWS = 3000
"""Rows in all for the codings that train on everyone at once, in quadratic memory."""
FOLDS = 3
TUNING_ROWS = 24
"""Rows of each speaker that a fold trains on. It tests on half as many."""

Progress = Callable[[str, int, int | None], None]
"""Told the stage ("Reading", "Tuning" or "Training"), the work done, and the total if known."""


def quiet(stage: str, done: int, total: int | None) -> None:
    """A ``Progress`` that does nothing."""


def retrain(model: Model, bounds: Bounds, progress: Progress) -> Model:
    """Tune, then fit every machine anew."""
    # A code's machine may have few speakers on one side. Learned on rows that are tighter than any
    # clip, its bias would outweigh the clip.
    shrinkage = SHRINKAGE if model.settings.coding == "ovo" else 0.0
    model = replace(model, tuning=None, machines=None, shrinkage=shrinkage)
    if len(model.speakers) < 2:
        if model.settings.svm != Settings.svm:
            # A missing extra must show now, and not once the model has remembered the choice.
            svms.solver(model.settings)
        return model
    progress("Tuning", 0, None)
    return _fit(replace(model, tuning=_tune(model, bounds, progress)), model.names, progress)


def update(old: Model, new: Model, kept: Mapping[str, str], progress: Progress) -> Model:
    """Bring the machines in line with changed speakers, and tune if their number has doubled.

    ``kept`` maps the old names of the speakers whose vectors have not changed to their new ones.
    """
    size = len(new.speakers)
    if old.tuning is None or size < 2 or size >= 2 * old.tuning.speakers:
        return retrain(new, Bounds(), progress)
    machines = None
    if isinstance(old.machines, PairMachines):
        places = {name: label for label, name in enumerate(new.names)}
        moved = np.array([places[kept[name]] if name in kept else -1 for name in old.names])
        pairs = moved[old.machines.pairs]
        whole = (pairs >= 0).all(axis=1)
        coef, bias = old.machines.coef[whole], old.machines.bias[whole]
        machines = PairMachines.ordered(pairs[whole], coef, bias)
    changed = set(new.names) - set(kept.values())
    small = size <= NEIGHBOURS + 1
    return _fit(replace(new, machines=machines), new.names if small else changed, progress)


def with_all_pairs(model: Model) -> Model:
    """The one-vs-one model with a machine for every pair, also of speakers who lie far apart."""
    return _add_pairs(model, np.column_stack(np.triu_indices(len(model.speakers), 1)))


def _fit(model: Model, names: Collection[str], progress: Progress) -> Model:
    progress("Training", 0, 1)
    if model.settings.coding == "ovo":
        model = _add_pairs(model, _near_pairs(model, names))
    else:
        model = replace(model, machines=_fit_codes(model))
    progress("Training", 1, 1)
    return model


def _near_pairs(model: Model, names: Collection[str]) -> NDArray[np.intp]:
    """Each of these speakers with their nearest neighbours. A lone pair is never left out."""
    wanted = set(names) or {model.names[0]}
    own = np.flatnonzero([name in wanted for name in model.names])
    count = min(NEIGHBOURS, len(model.speakers) - 1)
    near = [
        np.argpartition(-similarities(model, label), count - 1)[:count] for label in own.tolist()
    ]
    return np.sort(np.column_stack([own.repeat(count), np.concatenate(near)]), axis=1)


def similarities(model: Model, label: int) -> Floats:
    """The cosine of a speaker with each of the others; -inf in their own place."""
    cosines = model.centroids @ model.centroids[label]
    cosines[label] = -np.inf
    return np.asarray(cosines)


def _add_pairs(model: Model, pairs: NDArray[np.intp]) -> Model:
    """Fit those of the pairs that have no machine yet."""
    old = model.machines if isinstance(model.machines, PairMachines) else None
    keys, first = np.unique(pair_keys(pairs[:, 0], pairs[:, 1]), return_index=True)
    pairs = pairs[first if old is None else first[~np.isin(keys, old.keys)]]
    if not len(pairs):
        return model
    involved, local = np.unique(pairs, return_inverse=True)
    assert model.tuning is not None
    fits = svms.fit_pairs(
        model.settings, model.tuning, *_table(model, involved), local.reshape(-1, 2)
    )
    coef = np.array([weights for weights, _ in fits], np.float32).reshape(-1, 2, ROWS)
    bias = np.array([offset for _, offset in fits], np.float32)
    if old is not None:
        pairs = np.concatenate([old.pairs, pairs])
        coef, bias = np.concatenate([old.coef, coef]), np.concatenate([old.bias, bias])
    return replace(model, machines=PairMachines.ordered(pairs.astype(np.int32), coef, bias))


def _fit_codes(model: Model) -> CodeMachines:
    size = len(model.speakers)
    if size > CODE_ROWS // FOLDS:
        raise InputError(
            f"The coding {model.settings.coding!r} takes at most {CODE_ROWS // FOLDS:,} speakers: "
            "use 'ovo'."
        )
    places = spread(ROWS, min(ROWS, CODE_ROWS // size))
    rows = model.rows[:, places].reshape(size * len(places), -1)
    assert model.tuning is not None
    labels = np.arange(size).repeat(len(places))
    code, coef, bias = svms.fit_codes(model.settings, model.tuning, rows, labels)
    return CodeMachines(
        code.astype(np.int8),
        places.astype(np.int32),
        coef.astype(np.float32).reshape(-1, size, len(places)),
        bias.astype(np.float32),
    )


def _tune(model: Model, bounds: Bounds, progress: Progress) -> Tuning:
    closest = [similarities(model, label).max() for label in range(len(model.speakers))]
    hardest = np.sort(np.argsort(closest, kind="stable")[-TUNING_SPEAKERS:])
    X, y, cv = _folds([model.speakers[label] for label in hardest], model.shrinkage)
    found = svms.tune(model.settings, X, y, cv, bounds, partial(progress, "Tuning"))
    return Tuning(*found, len(model.speakers))


def _folds(
    speakers: list[Speaker], shrinkage: float
) -> tuple[Floats, Indices, list[tuple[Indices, Indices]]]:
    """Rows, their labels, and each fold's training and test rows.

    A fold holds out a third of each speaker's time. It trains as the team does, on the rest, and
    tests on the held-out windows as they are.
    """
    parts = []
    for label, speaker in enumerate(speakers):
        rows = speaker.rows
        distinct, order = np.unique(speaker.row_places, return_inverse=True)
        thirds = order * FOLDS // len(distinct)
        if len(distinct) < FOLDS:
            thirds = np.arange(ROWS) * FOLDS // ROWS
        for fold in range(FOLDS):
            kept = rows[thirds != fold]
            train = shrunk(kept[spread(len(kept), TUNING_ROWS)], shrinkage)
            held = rows[thirds == fold]
            parts += [
                (train, label, fold),
                (held[spread(len(held), TUNING_ROWS // 2)], label, ~fold),
            ]
    blocks, labels, roles = zip(*parts, strict=True)
    y, role = (np.repeat(column, [len(block) for block in blocks]) for column in (labels, roles))
    cv = [(np.flatnonzero(role == fold), np.flatnonzero(role == ~fold)) for fold in range(FOLDS)]
    return np.concatenate(blocks), y, cv


def _table(model: Model, labels: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
    """These speakers' training rows, labelled from 0."""
    rows = np.concatenate([shrunk(model.speakers[at].rows, model.shrinkage) for at in labels])
    return rows, np.arange(len(labels)).repeat(ROWS)
