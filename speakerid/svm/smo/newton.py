"""A Newton step on the rows inside their boxes, for problems on which SMO zigzags.

With the kernel factored as LL', the best move is the gradient in the coordinates that L whitens,
less its parts along the constraints. A row that meets its bound on the way is one more constraint.
"""

import math

from speakerid.svm.jit import inner
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

_RIDGE = 3e-7  # just above the kernel's rounding, relative to its entries


@inner
def _dot(a: Reals, b: Reals, n: int) -> float:
    total = 0.0
    for k in range(n):
        total += a[k] * b[k]
    return total


@inner
def _add(a: Reals, b: Reals, factor: float, n: int) -> None:
    for k in range(n):
        a[k] += factor * b[k]


@inner
def _whiten(L: Reals, vector: Reals, n: int) -> None:
    """Solve Lx = vector in place. The diagonal of L is stored as its reciprocal."""
    for k in range(n):
        vector[k] = (vector[k] - _dot(L[k * (k + 1) // 2 :], vector, k)) * L[k * (k + 3) // 2]


@inner
def _factor(K: Floats, diagonal: float, free: Indices, n: int, L: Reals) -> bool:
    """Cholesky's factor, packed row after row; False if rounding has left none."""
    spread = 1e-12
    for k in range(n):
        spread = max(spread, diagonal - K[free[0], free[k]])
    ridge = _RIDGE * max(spread, diagonal) * math.sqrt(n)
    for i in range(n):
        row, source = L[i * (i + 1) // 2 :], K[free[i]]
        for k in range(i):
            row[k] = source[free[k]] + (1.0 - diagonal)
        _whiten(L, row, i)
        pivot = 1.0 + ridge - _dot(row, row, i)
        if pivot < 0.01 * ridge:
            return False
        row[i] = 1.0 / math.sqrt(pivot)
    return True


@inner
def newton_step(
    K: Floats, diagonal: float, box: Reals, g: Floats, free: Indices, n: int, work: Reals
) -> None:
    """Move the n rows listed in ``free`` to their joint optimum, holding those that meet a bound.

    Only the coefficients, ``box[0]``, are updated.
    """
    coef, low, high = box[0], box[1], box[2]
    white, move, held = work, work[n:], work[2 * n :]
    L, normals = work[3 * n :], work[n * (n + 3) :]
    if not _factor(K, diagonal, free, n, L):
        return
    for k in range(n):
        white[k], held[k], normals[k] = g[free[k]], 0.0, 1.0
    _whiten(L, white, n)
    for count in range(n - 1):
        normal = normals[count * n :]
        _whiten(L, normal, n)
        for earlier in range(count):
            other = normals[earlier * n :]
            _add(normal, other, -_dot(normal, other, n), n)
        scale = 1.0 / math.sqrt(_dot(normal, normal, n) + 1e-300)
        for k in range(n):
            normal[k] *= scale
        _add(white, normal, -_dot(white, normal, n), n)
        for k in range(n):
            move[k] = white[k]
        for k in range(n - 1, -1, -1):
            move[k] *= L[k * (k + 3) // 2]
            _add(move, L[k * (k + 1) // 2 :], -move[k], k)
        share, blocker = _longest_share(box, free, move, held, n)
        for k in range(n):
            row = free[k]
            coef[row] = min(max(coef[row] + share * move[k], low[row]), high[row])
            white[k] *= 1.0 - share
            normal[n + k] = 0.0
        if blocker < 0:
            return
        row = free[blocker]
        coef[row] = high[row] if move[blocker] > 0 else low[row]
        held[blocker] = normal[n + blocker] = 1.0


@inner
def _longest_share(
    box: Reals, free: Indices, move: Reals, held: Reals, n: int
) -> tuple[float, int]:
    """How much of the move stays in the boxes, and the row that ends it, or -1."""
    total = count = 0.0
    for k in range(n):
        total += move[k] * (1.0 - held[k])
        count += 1.0 - held[k]
    share, blocker = 1.0, -1
    for k in range(n):
        # Rounding must neither move a held row nor change the coefficients' sum.
        move[k] = (move[k] - total / count) * (1.0 - held[k])
        room = box[2 if move[k] > 0 else 1, free[k]] - box[0, free[k]]
        if abs(room) < share * abs(move[k]):
            share, blocker = room / move[k], k
    return share, blocker
