"""Input is checked here, before native code sees it. scikit-learn is imported only on use."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speakerid.errors import InputError
from speakerid.svm.kernels import squared_norms
from speakerid.svm.table import Indices, Reals

MAX_VALUES = 250_000_000  # rows times columns: 2 GB once dense
MAX_SPARSE_COLUMNS = 1 << 25
MAX_CLASSES = 2_000
# Squared distances between larger values would overflow single precision.
MAX_MAGNITUDE = 1e15

_SPARSE_SHARE = 0.05  # a sparse matrix with more of its values set is quicker dense

NO_PROBABILITIES = (
    "An SVM gives no probabilities: wrap it in sklearn.calibration.CalibratedClassifierCV."
)

ClassWeight = Mapping[Any, float] | str | None


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def positive(name: str, value: Any) -> float:
    """The value, if it is a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} is {value!r}: give a finite number above 0.")
    return float(value)


def whole_number(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but an integer from ``least`` up."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}: give a whole number from {least} up.")


def random_generator(seed: Any) -> "np.random.RandomState":
    """scikit-learn's ``random_state``: a generator, a seed, or None for NumPy's global state."""
    if isinstance(seed, np.random.RandomState):
        return seed
    return np.random.RandomState(np.random.randint(2**31) if seed is None else seed)  # noqa: NPY002


def warn_unconverged(message: str) -> None:
    """Warn as scikit-learn does."""
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _check_size(X: Any) -> None:
    rows, columns = X.shape
    sparse = hasattr(X, "nnz")
    if (X.nnz if sparse else rows * columns) > MAX_VALUES or (
        sparse and columns > MAX_SPARSE_COLUMNS
    ):
        raise InputError(
            f"The table has {rows:,} x {columns:,} values, and the limit is {MAX_VALUES:,} stored "
            f"values, in {MAX_SPARSE_COLUMNS:,} columns if sparse: use fewer rows or columns."
        )


def _compact(X: Any) -> Any:
    """An array, or a ``csr_array`` if that is the quicker to compute with."""
    from scipy.sparse import csr_array

    if isinstance(X, np.ndarray):
        return X
    size = X.shape[0] * X.shape[1]
    return X.toarray() if _SPARSE_SHARE * size < X.nnz and size <= MAX_VALUES else csr_array(X)


def checked_values(X: Any) -> Reals:
    """The rows in double precision, if all their values are finite and of a usable size."""
    dense = isinstance(X, np.ndarray)
    rows: Reals = np.ascontiguousarray(X, np.float64) if dense else X.astype(np.float64)
    values = rows if dense else np.asarray(rows.data)
    if not max(values.max(initial=0), -values.min(initial=0)) <= MAX_MAGNITUDE:
        if not np.isfinite(values).all():
            raise InputError("The table holds NaN or infinity: fill those values in, or drop them.")
        raise InputError(f"The table holds values beyond {MAX_MAGNITUDE:g}: scale its columns.")
    return rows


def _validated(estimator: Any, X: Any, **options: Any) -> Any:
    from sklearn.utils.validation import validate_data

    if len(getattr(X, "shape", ())) == 2:
        _check_size(X)
    with _as_input_error():
        return validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False, **options)


def checked_columns(estimator: Any, X: Any) -> Any:
    """Rows with the columns that the estimator was fitted on; their values are unchecked."""
    return _compact(_validated(estimator, X, reset=False))


def checked_table(estimator: Any, X: Any, y: Any) -> tuple[Reals, Indices, NDArray[Any]]:
    """The rows, labels as numbers from 0, and the classes. The estimator notes the columns."""
    # scikit-learn's check of arrays that need none takes a quarter of a small fit.
    plain = type(X) is type(y) is np.ndarray and X.dtype.kind == "f" and y.dtype.kind == "i"
    plain = plain and X.ndim == 2 and X.size > 0 and y.shape == X.shape[:1]
    X, y = _validated(estimator, X, y=y, skip_check_array=plain)
    return checked_values(_compact(X)), *encoded_labels(y)


def encoded_labels(y: NDArray[Any]) -> tuple[Indices, NDArray[Any]]:
    """Labels as numbers from 0, and the classes that these stand for."""
    if y.dtype.kind not in "iubU":
        from sklearn.utils.multiclass import check_classification_targets

        with _as_input_error():
            check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The labels hold only 1 class: give rows of at least two classes.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(classes):,} classes and the limit is {MAX_CLASSES:,}: "
            "check that they are labels and not measurements."
        )
    return labels, classes


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Reals:
    """One finite weight a row, none below zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError(f"sample_weight needs {n_rows} finite numbers, one a row, none below 0.")
    if not weights.any():
        raise InputError("Every sample weight is zero: give some rows a weight above 0.")
    return weights


def row_weights(
    class_weight: ClassWeight, classes: NDArray[Any], y: Indices, sample_weight: Reals
) -> Reals:
    """Each row's factor on C: its own weight times that of its class."""
    if class_weight is None:
        return sample_weight
    if class_weight != "balanced" and not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight is {class_weight!r}: give None, 'balanced' or a dict.")
    from sklearn.utils.class_weight import compute_class_weight

    present, labels = np.unique(y, return_inverse=True)
    with _as_input_error():
        factors = compute_class_weight(class_weight, classes=classes[present], y=classes[y])
    if not np.isfinite(factors).all() or factors.min() < 0:
        raise InputError("class_weight needs finite numbers, none below 0.")
    weights: Reals = sample_weight * factors[labels]
    return weights


def resolved_gamma(gamma: float | str, X: Reals) -> float:
    """The kernel's gamma as a number; "scale" and "auto" are those of scikit-learn."""
    if not isinstance(gamma, str):
        return positive("gamma", gamma)
    if gamma == "auto":
        return 1 / int(X.shape[1])
    if gamma != "scale":
        raise InputError(f"gamma is {gamma!r}: give a number above 0, 'scale' or 'auto'.")
    size = X.shape[0] * X.shape[1]
    dense = isinstance(X, np.ndarray)
    variance = float(X.var() if dense else squared_norms(X).sum() / size - (X.sum() / size) ** 2)
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0
