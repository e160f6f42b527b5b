"""The exhaustive search."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from speakerid.errors import InputError
from speakerid.svm.checks import positive
from speakerid.svm.table import Reals
from speakerid.tuning import lattice
from speakerid.tuning.lattice import Range
from speakerid.tuning.objective import Objective, Tuner


@dataclass(kw_only=True, eq=False)
class Grid(Tuner):
    """Tries every combination of the values in ``C`` and ``gamma``.

    They default to LIBSVM's grid: C from 2^-5 to 2^15 and gamma from 2^-15 to 2^3, each a factor
    of 4 apart.
    """

    _C_range: ClassVar[Range] = lattice.C_RANGE
    _gamma_range: ClassVar[Range] = lattice.GAMMA_RANGE
    _step: ClassVar[float] = 2.0

    C: ArrayLike | None = None
    gamma: ArrayLike | None = None

    def within(self, C_range: Range | None, gamma_range: Range | None, step: float | None) -> Self:
        step = self._step if step is None else step
        self.C = lattice.axis("C_range", C_range or self._C_range, step)
        self.gamma = lattice.axis("gamma_range", gamma_range or self._gamma_range, step)
        return self

    def _axes(self) -> tuple[Reals, Reals]:
        """The checked values of C and of gamma."""
        return (
            self._values("C", self.C, self._C_range),
            self._values("gamma", self.gamma, self._gamma_range),
        )

    def _values(self, name: str, given: ArrayLike | None, default: Range) -> Reals:
        if given is None:
            return lattice.axis(name, default, self._step)
        values = np.atleast_1d(np.asarray(given, dtype=object))
        lattice.check_cell_count(values.size)
        if values.ndim != 1 or values.size == 0:
            raise InputError(f"{name} needs a flat list of at least one value.")
        return np.array([positive(name, value) for value in values])

    def _explore(self, score: Objective) -> None:
        C, gamma = self._axes()
        score.total = len(set(C)) * len(set(gamma))
        score(lattice.grid(C, gamma))
