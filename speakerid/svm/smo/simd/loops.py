"""The hot loops.

To find a maximum and its place in one pass, the place replaces the last bits of the value. A row's
mask keeps the other bits, or is zero if the row may not be chosen.
"""

import math
from typing import Any

from speakerid.svm.smo.simd.vectors import Vector, Window, vector_loop

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's last bits
_LOWEST = -90.0  # kernel values below 2 to this power become 0, clear of slow subnormal numbers
_SERIES = [math.log(2) ** k / math.factorial(k) for k in range(7, 0, -1)]


@vector_loop
def step_and_rank(
    places: Vector,
    g: Window,
    first: Window,
    second: Window,
    step: Vector,
    floor: Vector,
    can_rise: Window,
) -> tuple[Vector]:
    """Apply a step along two kernel rows, and find the largest gradient that can rise."""
    gradient = g.load() - step * (first.load() - second.load())
    g.store(gradient)
    return ((gradient - floor).bits() & can_rise.load() | places,)


@vector_loop
def rank_partners(
    places: Vector, g: Window, kernel: Window, top: Vector, diagonal: Vector, can_fall: Window
) -> tuple[Vector, Vector]:
    """Find the partner that gains most, to second order, and the one that violates most."""
    keep = can_fall.load()
    excess = (top - g.load()).at_least(0.0)
    gain = excess * excess / (diagonal - kernel.load()).at_least(1e-12)
    return gain.bits() & keep | places, excess.bits() & keep | places


@vector_loop
def subtract_rows(_: Vector, g: Window, *rows_then_factors: Any) -> tuple[()]:
    """g -= factor * row for each of four kernel rows, in double precision."""
    total = g.load()
    for row, factor in zip(rows_then_factors[:4], rows_then_factors[4:], strict=True):
        total -= factor * row.load().doubles()
    g.store(total)
    return ()


@vector_loop
def add_squares(_: Vector, out: Window, *columns_then_centres: Any) -> tuple[()]:
    """Add the squared difference between each of four columns and its centre."""
    total = out.load()
    for column, centre in zip(columns_then_centres[:4], columns_then_centres[4:], strict=True):
        difference = column.load() - centre
        total += difference * difference
    out.store(total)
    return ()


@vector_loop
def exponentiate(
    _: Vector, out: Window, distances: Window, rate: Vector, shift: Vector
) -> tuple[()]:
    """2 ** (rate * distances) - shift."""
    out.store(power_of_two(distances.load() * rate, shift))
    return ()


def power_of_two(exponent: Vector, shift: Vector) -> Vector:
    """2 ** exponent - shift, for exponents up to 0, without cancellation when the shift is 1."""
    exponent = exponent.at_least(_LOWEST).at_most(0.0)
    rounded = exponent + _ROUNDER
    rest = exponent - (rounded - _ROUNDER)
    power = ((rounded.bits() + 127) << 23).floats() - 2.0**_LOWEST
    series = rest * _SERIES[0]
    for term in _SERIES[1:]:
        series = (series + term) * rest
    result: Vector = power * series + (power - shift)
    return result
