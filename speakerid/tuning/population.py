"""The genetic and the particle swarm search, each on a population of (log2 C, log2 gamma)."""

from collections.abc import Generator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import RandomState

from speakerid.errors import InputError
from speakerid.svm.checks import positive, random_generator, whole_number
from speakerid.svm.table import Reals
from speakerid.tuning import lattice
from speakerid.tuning.lattice import Range
from speakerid.tuning.objective import Objective, Tuner

_BLEND = 0.25  # how far beyond its parents a child may lie, as a share of their distance
_MUTATION_SIZE = 0.1  # as a share of the range
_TOP_SPEED = 0.2  # of the range, in a generation

Generations = Generator[Reals, Reals, None]
"""Yields places in the unit square, shape (population, 2), and is sent their fitness."""


@dataclass(kw_only=True, eq=False)
class PopulationTuner(Tuner):
    """A subclass defines ``_evolve``. Places are snapped to a lattice, so that many repeat.

    ``step`` is the lattice's, in log2. The search ends after ``patience`` generations without a
    better score. ``history_`` holds the best and the mean score of each generation.
    """

    C_range: Range = lattice.C_RANGE
    gamma_range: Range = lattice.GAMMA_RANGE
    step: float = 0.1
    population: int = 20
    generations: int = 200
    patience: int = 10

    def _evolve(self, places: Reals, random: RandomState) -> Generations:
        """Yield the given first generation, then ever new ones."""
        raise NotImplementedError

    def _explore(self, score: Objective) -> None:
        for name, least in (("population", 2), ("generations", 1), ("patience", 1)):
            whole_number(name, getattr(self, name), least)
        lattice.check_cell_count(self.population)
        random = random_generator(self.random_state)
        evolution = self._evolve(_spread_out(self.population, random), random)
        places, history = next(evolution), []
        best, stalled = -np.inf, 0
        for _ in range(self.generations):
            scores = score(self._cells(places))
            history.append((score.best_score, scores.mean()))
            improved = score.best_score > best + 1e-12
            best, stalled = (score.best_score, 0) if improved else (best, stalled + 1)
            if stalled >= self.patience or best >= score.metrics[0].highest:
                break
            places = evolution.send(np.nan_to_num(scores, nan=-np.inf))
        self.history_ = np.array(history)

    def _cells(self, places: Reals) -> Reals:
        ranges = {"C_range": self.C_range, "gamma_range": self.gamma_range}
        low, high = np.array([lattice.log_bounds(*item) for item in ranges.items()]).T
        last = np.floor((high - low) / positive("step", self.step) + 1e-9)
        return lattice.powers(low + self.step * np.round(places * last))


@dataclass(kw_only=True, eq=False)
class Genetic(PopulationTuner):
    """Breeds (C, gamma) cells by tournament selection, blending crossover and mutation.

    The best tenth of each generation is carried over. ``crossover`` is the chance that a child
    has two parents, and ``mutation`` the chance for each of its two genes.
    """

    crossover: float = 0.7
    mutation: float = 0.2

    def _evolve(self, places: Reals, random: RandomState) -> Generations:
        crossover = _between("crossover", self.crossover, 0, 1)
        mutation = _between("mutation", self.mutation, 0, 1)
        size = len(places)
        elite = max(size // 10, 1)
        shape = (size - elite, 2)
        while True:
            fitness = yield places
            ranked = places[np.lexsort((places[:, 0], -fitness))]
            # Tournaments use only ranks: accuracies lie too close together for a roulette wheel.
            mothers, fathers = ranked[random.randint(size, size=(2, *shape)).min(axis=-1)]
            crossed = random.uniform(size=(shape[0], 1)) < crossover
            shares = crossed * random.uniform(-_BLEND, 1 + _BLEND, shape)
            jumps = (random.uniform(size=shape) < mutation) * random.normal(
                0, _MUTATION_SIZE, shape
            )
            children = mothers + shares * (fathers - mothers) + jumps
            places = np.vstack([ranked[:elite], children.clip(0, 1)])


@dataclass(kw_only=True, eq=False)
class Swarm(PopulationTuner):
    """Particles are drawn to their own best (C, gamma) by ``c1``, and to the swarm's by ``c2``.

    ``inertia`` falls from its first value to its second over the ``generations``.
    """

    c1: float = 1.5
    c2: float = 1.7
    inertia: tuple[float, float] = (0.9, 0.4)

    def _evolve(self, places: Reals, random: RandomState) -> Generations:
        c1, c2 = _between("c1", self.c1, 0, 4), _between("c2", self.c2, 0, 4)
        if np.shape(self.inertia) != (2,):
            raise InputError(f"inertia is {self.inertia!r}: give its first and its last value.")
        first, last = (_between("inertia", value, 0, 2) for value in self.inertia)
        speeds = random.uniform(-_TOP_SPEED, _TOP_SPEED, places.shape)
        own_best, own_fitness = places.copy(), np.full(len(places), -np.inf)
        for generation in range(self.generations + 1):
            fitness = yield places
            better = fitness > own_fitness
            own_best[better], own_fitness[better] = places[better], fitness[better]
            leader = own_best[np.lexsort((own_best[:, 0], -own_fitness))[0]]
            r1, r2 = random.uniform(size=(2, *places.shape))
            speeds *= first + (last - first) * generation / self.generations
            speeds += c1 * r1 * (own_best - places) + c2 * r2 * (leader - places)
            speeds = speeds.clip(-_TOP_SPEED, _TOP_SPEED)
            places = (places + speeds).clip(0, 1)


def _between(name: str, value: Any, low: float, high: float) -> float:
    """The value, if it is a number from ``low`` to ``high``."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} is {value!r}: give a number from {low:g} to {high:g}.")
    return float(value)


def _spread_out(count: int, random: RandomState) -> Reals:
    """A Latin hypercube: no stretch of C or of gamma goes untried."""
    strata = np.column_stack([random.permutation(count), random.permutation(count)])
    return np.asarray((strata + random.uniform(size=(count, 2))) / count)
