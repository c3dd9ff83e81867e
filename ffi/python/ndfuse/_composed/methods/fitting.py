"""`polyfit`, whose table of powers costs NumPy more than the least squares do. The result has NumPy's bits."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import export, ndarray
from .._registry import composes
from ..common import SILENT, empty_like, sqrt
from .routing import Array

# From this many points, the table gains more than Python's share of it costs.
_MANY = 4096
_MOST_DEGREE = 32

_asarray = stand_in(numpy.asarray)


def _scaled_powers(x: Array, degree: int) -> tuple[Array, Array]:
    """Return a row of unit length for each power, the highest first, and what each was divided by."""
    powers = empty_like(x, shape=(degree + 1, x.size))
    powers[degree] = power = 1.0
    # Adding zero makes a negative zero positive.
    x = x + 0.0
    for row in reversed(range(degree)):
        powers[row] = power = power * x
    # NumPy adds the squares in turn, as a running sum does.
    lengths = sqrt((powers * powers).cumsum(1)[:, -1:])
    return powers / lengths, lengths[:, 0]


@composes(numpy.polyfit)
def polyfit(x: Any, y: Any, deg: Any, *rest: Any, **other: Any) -> Array:
    if rest or other or type(deg) is not int or not 0 < deg <= _MOST_DEGREE:
        return NotImplemented
    if not all(type(each) is ndarray and each.ndim == 1 and each.dtype == float for each in (x, y)):
        return NotImplemented
    if x.size != y.size or x.size < _MANY or (x.device, y.device) != ("cpu", "cpu"):
        return NotImplemented
    table, lengths = map(export, SILENT.copy().run(_scaled_powers, x, deg))
    # NumPy repeats any call that would warn or fail, and says so in its own words.
    if not ((lengths > 0) & (lengths < numpy.inf)).all() or numpy.geterr()["under"] != "ignore":
        return NotImplemented
    solution, _, rank, _ = numpy.linalg.lstsq(table.T, export(y) + 0.0, x.size * numpy.finfo(float).eps)
    return _asarray((solution / lengths).tolist(), device="cpu") if rank > deg else NotImplemented
