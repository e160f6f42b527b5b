"""Searches for an RBF-SVM's C and gamma.

Each is a ``Tuner``, which needs no scikit-learn, and an estimator over it. Importing this package
loads neither scikit-learn nor Numba; naming an estimator does.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from speakerid.errors import InputError

if TYPE_CHECKING:
    from speakerid.tuning.estimators import (
        CoarseToFineSearch,
        GeneticSearch,
        GridSearch,
        ICMDSearch,
        Search,
        SwarmSearch,
    )
    from speakerid.tuning.gridsearchcv import GridSearchCV

__all__ = [
    "TUNERS",
    "CoarseToFineSearch",
    "GeneticSearch",
    "GridSearch",
    "GridSearchCV",
    "ICMDSearch",
    "SwarmSearch",
    "make_search",
]

TUNERS = {
    "coarse-fine": "speakerid.tuning.coarsefine:CoarseToFine",
    "grid": "speakerid.tuning.grid:Grid",
    "ga": "speakerid.tuning.population:Genetic",
    "pso": "speakerid.tuning.population:Swarm",
    "icmd": "speakerid.tuning.icmd:ICMD",
}
"""A tuner's estimator has its name, followed by ``Search``."""


def make_search(
    name: str,
    estimator: Any,
    *,
    C_range: tuple[float, float] | None = None,
    gamma_range: tuple[float, float] | None = None,
    step: float | None = None,
    **common: Any,
) -> "Search":
    """Build any search from bounds (plain values) and a step in log2; None keeps its default.

    ``common`` takes what all searches share: cv, scoring, refit, n_jobs, random_state, progress.
    """
    if name not in TUNERS:
        raise InputError(f"There is no tuner {name!r}: choose from {', '.join(TUNERS)}.")
    search: Search = __getattr__(f"{TUNERS[name].partition(':')[2]}Search")(estimator, **common)
    return search.within(C_range, gamma_range, step)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "gridsearchcv" if name == "GridSearchCV" else "estimators"
    return resolve_name(f"{__name__}.{module}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
