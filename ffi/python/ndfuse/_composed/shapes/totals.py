"""The array API standard's running totals."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from ..common import axis_of, composes_if_present, concatenate

_full_like = stand_in(numpy.full_like)


def _cumulative(method: Any, identity: int, x: Any, axis: Any, dtype: Any, out: Any, include_initial: Any) -> Any:
    if type(x) is not ndarray or out is not None:
        return NotImplemented
    if (axis := axis_of(0 if axis is None and x.ndim == 1 else axis, x.ndim)) is None:
        return NotImplemented
    totals = method(x, axis, dtype)
    if not include_initial:
        return totals
    initial = _full_like(totals, identity, shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return concatenate((initial, totals), axis)


@composes_if_present("cumulative_sum")
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(ndarray.cumsum, 0, x, axis, dtype, out, include_initial)


@composes_if_present("cumulative_prod")
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(ndarray.cumprod, 1, x, axis, dtype, out, include_initial)
