"""What a solver predicts for held-out rows, as a search receives it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from speakerid.svm.codes import OutputCode
from speakerid.svm.onevsone import OneVsOne
from speakerid.svm.table import Indices, Reals

Coding = OneVsOne | OutputCode


class HeldOut(NamedTuple):
    """Predictions for the test rows of one fold, at some of the cells (C, gamma) asked for."""

    cells: Indices  # positions among the cells asked for
    split: int
    classes: Indices  # those that the fold trains on; ``coding`` numbers them from 0
    coding: Coding
    labels: Indices  # (cells, test rows)
    outputs: Reals  # (cells, test rows, machines); may be empty unless asked for

    @classmethod
    def of(
        cls, cells: Indices, split: int, classes: Indices, coding: Coding, outputs: Reals
    ) -> "HeldOut":
        return cls(cells, split, classes, coding, classes[coding.labels(outputs)], outputs)

    def margins(self, y: Indices) -> Reals:
        """How far class y leads its nearest rival: 1 on the SVM's margin, -1 if never trained."""
        own = self.classes.searchsorted(y).clip(max=len(self.classes) - 1)
        return np.where(self.classes[own] == y, self.coding.margins(self.outputs, own), -1.0)


CrossValidator = Callable[[Reals, bool], Iterator[HeldOut]]
"""Given distinct cells, and whether outputs are wanted, covers each fold at each cell once."""


def by_gamma(cells: Reals) -> list[tuple[float, Indices]]:
    """Each distinct gamma, ascending, with the positions of its cells by ascending C."""
    order = np.lexsort((cells[:, 0], cells[:, 1]))
    gammas, starts = np.unique(cells[order, 1], return_index=True)
    return list(zip(gammas.tolist(), np.split(order, starts[1:]), strict=True))
