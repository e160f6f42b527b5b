"""SciPy's LAPACK, callable from cached Numba code that has released the GIL.

Arrays are C-ordered, so LAPACK sees our rows as its columns, and our upper triangle, which is all
that is read of a symmetric matrix, as its lower one.
"""

# Numba's code generation is untyped.
# mypy: disable-error-code="no-untyped-call"

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from speakerid.svm.jit import compiled
from speakerid.svm.table import Reals

_LOWER, _LEFT, _PLAIN, _TRANSPOSED = b"LLNT"
_TRIES = 12


def _routine(name: str, library: str = "lapack") -> Any:
    """Takes a tuple of arrays and whole numbers, and passes each by address, as Fortran wants."""
    # Called by name: code that holds an address cannot be cached.
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(symbol := f"speakerid_{name}", address)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        addresses = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, builder.trunc(value, cgutils.int32_t))
            for kind, value in arguments
        ]
        shape = ir.FunctionType(ir.VoidType(), [address.type for address in addresses])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), addresses)

    return intrinsic(lambda typing_context, arguments: (types.void(arguments), generate))


_dposv, _dptsv, _dsytrd, _dormtr = map(_routine, ("dposv", "dptsv", "dsytrd", "dormtr"))
_dsyrk = _routine("dsyrk", "blas")


@compiled
def add_products(rows: Reals, total: Reals) -> None:
    """Add ``rows.T @ rows`` to the upper triangle of ``total``."""
    n, one = len(total), np.ones(1)
    _dsyrk((_LOWER, _PLAIN, n, len(rows), one, rows, n, one, total, n))


@compiled
def solve_ridges(matrix: Reals, sides: Reals, ridges: Reals) -> tuple[Reals, bool]:
    """Solve (matrix + ridge I) x = side for every ridge and side: shape (ridges, sides, n).

    The matrix is positive semi-definite, and is destroyed. A ridge that is lost in rounding is
    raised until the system can be solved; the flag is false if that happened.
    """
    (count, n), info = sides.shape, np.zeros(1, np.int32)
    noise = 1e-15 * np.trace(matrix) + 1e-300
    # One reduction to tridiagonal form serves all ridges, and costs four Cholesky factorisations.
    reduce = len(ridges) > 4
    diagonal, beside, reflectors = np.zeros(n), np.zeros(n), np.zeros(n)
    if reduce:
        work, sides = np.empty(16 * n), sides.copy()
        _dsytrd((_LOWER, n, matrix, n, diagonal, beside, reflectors, work, len(work), info))
        _reflect(matrix, reflectors, sides, _TRANSPOSED)
    solutions, exact = np.empty((len(ridges), count, n)), True
    for index, ridge in enumerate(ridges):
        x = solutions[index]
        for _ in range(_TRIES):
            for side, i in np.ndindex(count, n):
                x[side, i] = sides[side, i]
            if reduce:
                _dptsv((n, count, diagonal + ridge, beside.copy(), x, n, info))
            else:
                factor = matrix.copy()
                for i in range(n):
                    factor[i, i] += ridge
                _dposv((_LOWER, n, count, factor, n, x, n, info))
            if info[0] == 0:
                break
            ridge, exact = max(10 * ridge, noise), False
    if reduce:
        _reflect(matrix, reflectors, solutions.reshape(-1, n), _PLAIN)
    return solutions, exact


@compiled
def _reflect(Q: Reals, reflectors: Reals, sides: Reals, how: int) -> None:
    """Multiply each side by the orthogonal matrix of the reduction, or by its transpose."""
    n, work, info = len(Q), np.empty(64 * (len(sides) + 65)), np.zeros(1, np.int32)
    _dormtr((_LEFT, _LOWER, how, n, len(sides), Q, n, reflectors, sides, n, work, len(work), info))
