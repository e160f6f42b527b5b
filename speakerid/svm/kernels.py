"""The RBF kernel, K(x, z) = exp(-gamma |x - z|^2), in double precision."""

from typing import Any

import numpy as np

from speakerid.svm.table import Reals


def squared_norms(X: Any) -> Reals:
    """|x|^2 for every row of an array or a sparse matrix."""
    dense = isinstance(X, np.ndarray)
    return np.asarray(np.einsum("ij,ij->i", X, X) if dense else X.multiply(X).sum(axis=1))


def squared_distances(X: Any, Z: Any) -> Reals:
    """|x - z|^2 for every row x of X and z of Z, shape (len(X), len(Z))."""
    if isinstance(X, np.ndarray) and isinstance(Z, np.ndarray):
        # Centring keeps the expanded square accurate for data far from the origin.
        centre = Z.sum(axis=0) / max(len(Z), 1)
        X, Z = X - centre, Z - centre
        distances: Reals = X @ (-2 * Z.T)
    else:
        from scipy.sparse import csr_array

        distances = (csr_array(-2 * X) @ csr_array(Z).T).toarray()
    distances += squared_norms(X)[:, None]
    distances += squared_norms(Z)
    np.maximum(distances, 0, out=distances)
    return distances


def rbf(X: Reals, Z: Reals, gamma: float) -> Reals:
    """The kernel between the rows of X and of Z, shape (len(X), len(Z))."""
    kernel = squared_distances(X, Z)
    kernel *= -gamma
    return np.exp(kernel, out=kernel)
