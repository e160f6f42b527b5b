"""The least-squares SVM's held-out outputs without refitting, for leave-one-out and many folds.

Leaving rows out is the same as giving them their own held-out outputs as targets. If B is the
inverse of the whole system and beta its solution, the targets of a fold F have to fall by
inv(B[F, F]) beta[F]. One eigendecomposition of the kernel gives those blocks for every C.
"""

from collections.abc import Iterator

import numpy as np

from speakerid.svm.dense import Problem
from speakerid.svm.kernels import rbf
from speakerid.svm.table import Folds, Indices, Reals, TrainingSet

MANY_FOLDS = 20
"""With fewer, solving each fold costs less than the eigendecomposition."""
_MOST_ROWS = 5_000


def shortcut_table(folds: Folds) -> TrainingSet | None:
    """All rows with their weights, if the shortcut applies and pays.

    The folds have to deal the rows out, keep every class, and agree on the weights.
    """
    splits, size = folds.splits, len(folds.y)
    if len(splits) < MANY_FOLDS or size > _MOST_ROWS:
        return None
    if not _each_once([split.test for split in splits], size):
        return None
    weights = np.empty(size)
    for split in splits[:2]:
        weights[split.train] = split.weights
    fits = all(
        _each_once([split.train, split.test], size)
        and np.array_equal(weights[split.train], split.weights)
        and np.bincount(folds.y[split.train], split.weights, folds.n_classes).all()
        for split in splits
    )
    return TrainingSet(folds.X, folds.y, weights, folds.n_classes) if fits else None


def held_out_outputs(
    table: TrainingSet, problem: Problem, tests: list[Indices], gamma: float, Cs: Reals
) -> Reals:
    """Each row's outputs from machines that lack its fold: (values of C, rows, machines)."""
    rows, roots = problem.rows, np.sqrt(table.weights[problem.rows])
    kernel = rbf(table.X, table.X[rows], gamma) * roots
    values, vectors = np.linalg.eigh(roots[:, None] * kernel[rows])
    # From here on, everything over the training rows is in the basis of the eigenvectors.
    kernel, ones, targets = kernel @ vectors, roots @ vectors, (roots * problem.targets) @ vectors
    ridges = np.maximum(1 / Cs, 1e-15 * values[-1])
    inverse = 1 / (np.maximum(values, 0) + ridges[:, None, None])  # (values of C, 1, rows)
    to_bias = (inverse * ones / (inverse @ ones**2)[..., None]).mT

    def solve(sides: Reals) -> tuple[Reals, Reals]:
        bias = sides @ to_bias
        return inverse * (sides - bias * ones), bias

    beta, bias = solve(targets)
    outputs = np.empty((len(Cs), len(table.y), len(targets)))
    for test, own in zip(tests, _places(rows, tests, len(table.y)), strict=True):
        left_out = vectors[own]
        beta_columns, bias_columns = solve(left_out)
        fall = np.linalg.solve(beta_columns @ left_out.T, left_out @ beta.mT).mT
        sums = (beta - fall @ beta_columns) @ kernel[test].T + bias - fall @ bias_columns
        outputs[:, test] = sums.mT
    return outputs


def _each_once(parts: list[Indices], size: int) -> bool:
    return bool((np.bincount(np.concatenate(parts), minlength=size) == 1).all())


def _places(rows: Indices, tests: list[Indices], size: int) -> Iterator[Indices]:
    """For each fold, where among ``rows`` its own rows are."""
    place = np.full(size, -1)
    place[rows] = np.arange(len(rows))
    return (own[own >= 0] for own in (place[test] for test in tests))
