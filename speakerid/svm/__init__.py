"""Support vector machines with the RBF kernel.

Each is a ``Solver``, which needs no scikit-learn, and an estimator over it. Importing this package
loads neither scikit-learn nor Numba; naming an estimator does.
"""

from dataclasses import fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speakerid.svm.estimators import LSSVC, SVC, LibSVC, SmoothSVC
    from speakerid.svm.solver import Solver

__all__ = ["LSSVC", "SOLVERS", "SVC", "LibSVC", "SmoothSVC"]

SOLVERS = {
    "smo": "speakerid.svm.smo.svc:SmoSolver",
    "libsvm": "speakerid.svm.reference:LibsvmSolver",
    "lssvm": "speakerid.svm.lssvm:LeastSquaresSolver",
    "smooth": "speakerid.svm.smooth:SmoothSolver",
}


def make_solver(name: str, **settings: Any) -> "Solver":
    """The solver of that name, with those of the settings that it has."""
    kind = resolve_name(SOLVERS[name])
    solver: Solver = kind(**{f.name: settings[f.name] for f in fields(kind) if f.name in settings})
    solver.check_settings()
    return solver


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.estimators:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
