"""The solver's settings, and how its work is run on threads and stopped."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from speakerid.blas import serial_blas
from speakerid.parallel import Job, Result, pool_map
from speakerid.svm.checks import warn_unconverged
from speakerid.svm.table import Indices

MAX_STEPS = 10_000_000


class StopRule(NamedTuple):
    """When to stop. Another thread sets ``cancelled[0]`` to end a native call early."""

    tol: float
    max_steps: int
    cancelled: Indices


@dataclass(frozen=True)
class Budget:
    """The tolerance on the optimality gap, the steps allowed a machine, and megabytes of kernel."""

    threads: int
    tol: float = 1e-3
    max_steps: int = MAX_STEPS
    cache_size: float = 1024

    def holds(self, values: float) -> bool:
        """Whether this many single-precision numbers fit the cache."""
        return 4 * values <= self.cache_size * 2**20

    def shared_by(self, jobs: int) -> "Budget":
        """The budget that each of so many simultaneous jobs may use."""
        return replace(self, threads=max(self.threads // max(jobs, 1), 1))

    def stop_rule(self) -> StopRule:
        return StopRule(float(self.tol), int(self.max_steps), np.zeros(1, np.intp))

    def map(self, work: Callable[[Job, StopRule], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in order. The caller's thread only waits, so Ctrl-C reaches it at once."""
        stop, pool = self.stop_rule(), ThreadPoolExecutor(self.threads)
        try:
            with serial_blas():
                yield from pool_map(pool, lambda job: work(job, stop), jobs, 4 * self.threads)
        finally:
            stop.cancelled[0] = 1


def report_unfinished(count: int) -> None:
    """Warn, as scikit-learn does, of machines that stopped short of their optimum."""
    if count:
        warn_unconverged(
            f"{count} SVM fits did not converge: scale the columns, lower C or raise max_iter."
        )
