"""A team's one-vs-one machines as a LIBSVM model file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from speakerid.errors import InputError
from speakerid.files import replacing
from speakerid.recognition.machines import PairMachines
from speakerid.recognition.model import Model
from speakerid.recognition.speaker import ROWS
from speakerid.recognition.training import with_all_pairs
from speakerid.svm.onevsone import pack
from speakerid.svm.table import Machine, TrainingSet

MAX_SPEAKERS = 500
"""The format gives each support vector a number for every other speaker, so it grows squared."""


def export_libsvm(model: Model, path: str | Path) -> None:
    """Write a file that only its owner can read. A label is a speaker's place in the model."""
    _check(model)
    with replacing(Path(path)) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(with_all_pairs(model)))


def _check(model: Model) -> None:
    if model.settings.coding != "ovo":
        raise InputError(
            f"A LIBSVM model holds only one-vs-one machines, and this model's coding is "
            f"{model.settings.coding!r}: run 'speakerid train --coding ovo' first."
        )
    if len(model.speakers) < 2:
        raise InputError("A LIBSVM model needs at least two speakers: enrol another one first.")
    if len(model.speakers) > MAX_SPEAKERS:
        raise InputError(
            f"A LIBSVM model needs a machine for every pair, so the limit is {MAX_SPEAKERS} "
            f"speakers and this model has {len(model.speakers):,}: export a smaller team."
        )


def _lines(model: Model) -> Iterator[str]:
    assert isinstance(model.machines, PairMachines) and model.tuning is not None
    size, gamma, biases = len(model.speakers), model.tuning.gamma, model.machines.bias.tolist()
    rows = model.rows.reshape(size * ROWS, -1).astype(np.float64)
    table = TrainingSet(rows, np.arange(size).repeat(ROWS), np.ones(len(rows)), size)
    machines = map(Machine, model.machines.coef.reshape(-1, 2 * ROWS).astype(np.float64), biases)
    support, coef = pack(table, list(machines))
    # Our kernel takes the stored rows for unit vectors, which they are only up to rounding.
    coef *= np.exp(gamma * (np.vecdot(rows, rows)[support] - 1))
    yield from ("svm_type c_svc", "kernel_type rbf", f"gamma {gamma!r}", f"nr_class {size}")
    yield f"total_sv {len(support)}"
    yield "rho " + " ".join(f"{-bias:.9g}" for bias in biases)
    yield "label " + " ".join(map(str, range(size)))
    yield "nr_sv " + " ".join(map(str, np.bincount(table.y[support], minlength=size)))
    yield "SV"
    for weights, row in zip(coef.T, rows[support], strict=True):
        values = (f"{index}:{value:.9g}" for index, value in enumerate(row.tolist(), 1))
        yield " ".join([*(f"{weight:.9g}" for weight in weights.tolist()), *values])
