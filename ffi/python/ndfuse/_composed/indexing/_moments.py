"""Mean, variance and standard deviation of the elements that `where=` chooses."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from .._registry import composes, composes_method

_broadcast_to = stand_in(numpy.broadcast_to)
_sqrt = stand_in(numpy.sqrt)
_square = stand_in(numpy.square)


def _counts(a: Any, axis: Any, dtype: Any, out: Any, where: Any, ddof: Any) -> Any:
    """Return how many elements each result has, with the axes kept, or `None` if NumPy must take the call."""
    if type(a) is not ndarray or type(where) is not ndarray or where.dtype != bool or type(ddof) not in (int, float):
        return None
    if a.ndim == 0 or a.dtype == numpy.float16 or dtype is not None or out is not None or where.ndim > a.ndim:
        return None
    if any(extent not in (1, own) for extent, own in zip(where.shape[::-1], a.shape[::-1], strict=False)):
        return None
    counts = _broadcast_to(where, a.shape).sum(axis, keepdims=True)
    # NumPy has warnings of its own for too few elements.
    return counts if counts.size and counts.min() > max(ddof, 0) else None


def _average(a: Any, axis: Any, where: Any, counts: Any) -> Any:
    total = a.sum(axis, None if a.dtype.kind in "fc" else float, keepdims=True, where=where)
    total /= counts
    return total


def _folded(kept: Any, axis: Any, keepdims: Any) -> Any:
    result = kept if keepdims else kept.squeeze(axis)
    return result if result.ndim else result[()]


@composes(numpy.mean)
@composes_method("mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    counts = _counts(a, axis, dtype, out, where, 0) if type(keepdims) is bool else None
    return NotImplemented if counts is None else _folded(_average(a, axis, where, counts), axis, keepdims)


@composes(numpy.var)
@composes_method("var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
    **rarer: Any,
) -> Any:
    counts = _counts(a, axis, dtype, out, where, ddof) if type(keepdims) is bool and not rarer else None
    if counts is None:
        return NotImplemented
    deviations = a - _average(a, axis, where, counts)
    squares = _square(deviations.real)
    if a.dtype.kind == "c":
        squares += _square(deviations.imag)
    return _folded(_average(squares, axis, where, counts - ddof), axis, keepdims)


@composes(numpy.std)
@composes_method("std")
def std(*args: Any, **kwargs: Any) -> Any:
    variance = var(*args, **kwargs)
    return NotImplemented if variance is NotImplemented else _sqrt(variance)
