"""Ranges, weighted means, and the reductions that skip NaN."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, ndarray
from .._registry import composes
from ..common import SILENT, axes_of, is_integer, isnan, sqrt, where

_broadcast_to = stand_in(numpy.broadcast_to)
_multiply = stand_in(numpy.multiply)
_subtract = stand_in(numpy.subtract)


def _is_filled(a: Any) -> bool:
    return type(a) is ndarray and a.ndim > 0 and a.size > 0


def _any(truths: Any) -> bool:
    """`any`, which is slow on NumPy's scalars."""
    return bool(truths.any() if type(truths) is ndarray else truths)


def _without(kept: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    """Drop the axes that a reduction kept so as to stay an array, which need not be computed at once."""
    return kept if keepdims else kept[tuple([0 if axis in axes else slice(None) for axis in range(kept.ndim)])]


@composes(numpy.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    if not _is_filled(a) or out is not None or type(keepdims) is not bool or (axes := axes_of(axis, a.ndim)) is None:
        return NotImplemented
    return _without(_subtract(a.max(axis, keepdims=True), a.min(axis, keepdims=True)), axes, keepdims)


@composes(numpy.average)
def average(a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False) -> Any:
    if not _is_filled(a) or type(keepdims) is not bool or (axes := axes_of(axis, a.ndim)) is None:
        return NotImplemented
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        total: Any = mean.dtype.type(a.size / mean.size)
    else:
        if (weights := beside(a, weights)) is None:
            return NotImplemented
        if weights.shape != a.shape:
            if (
                axis is None
                or weights.shape != tuple([a.shape[axis] for axis in sorted(axes)])
                or list(axes) != sorted(axes)
            ):
                return NotImplemented
            weights = weights.reshape([extent if axis in axes else 1 for axis, extent in enumerate(a.shape)])
        dtype = numpy.promote_types(a.dtype, weights.dtype)
        dtype = dtype if a.dtype.kind in "fc" else numpy.promote_types(dtype, float)
        total = weights.sum(axis, dtype, keepdims=keepdims)
        if _any(total == 0):
            return NotImplemented
        mean = _multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    if not returned:
        return mean
    if total.shape != mean.shape:
        total = _broadcast_to(beside(a, total), mean.shape).copy()
    return mean, total


def _replaced(a: Any, value: float) -> Any:
    return where(isnan(a), value, a) if a.dtype.kind in "fc" else a


def _skipping(theirs: Any, method: Any, identity: int) -> None:
    def composition(a: Any, *args: Any, **kwargs: Any) -> Any:
        return method(_replaced(a, identity), *args, **kwargs) if _is_filled(a) else NotImplemented

    composition.__qualname__ = theirs.__name__
    composes(theirs)(composition)


_skipping(numpy.nansum, stand_in(numpy.sum), 0)
_skipping(numpy.nanprod, stand_in(numpy.prod), 1)
_skipping(numpy.nancumsum, stand_in(numpy.cumsum), 0)
_skipping(numpy.nancumprod, stand_in(numpy.cumprod), 1)


def _extreme(method: Callable[..., Any], bound: float, a: Any, axis: Any, out: Any, keepdims: Any) -> Any:
    if not _is_filled(a) or a.dtype.kind == "c" or out is not None or type(keepdims) is not bool:
        return NotImplemented
    extreme = method(_replaced(a, bound), axis, keepdims=keepdims)
    if a.dtype.kind != "f" or not _any(extreme == bound):
        return extreme
    is_empty = isnan(a).all(axis, keepdims=keepdims)
    if not _any(is_empty):
        return extreme
    warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=3)
    return where(is_empty, math.nan, extreme) if type(extreme) is ndarray else a.dtype.type(math.nan)


@composes(numpy.nanmin)
def nanmin(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *rest: Any, **others: Any) -> Any:
    return NotImplemented if rest or others else _extreme(ndarray.min, math.inf, a, axis, out, keepdims)


@composes(numpy.nanmax)
def nanmax(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *rest: Any, **others: Any) -> Any:
    return NotImplemented if rest or others else _extreme(ndarray.max, -math.inf, a, axis, out, keepdims)


def _position(method: Callable[..., Any], bound: float, a: Any, axis: Any, out: Any, keepdims: Any) -> Any:
    if not _is_filled(a) or (a.dtype.kind in "fc" and _any(isnan(a).all(axis))):
        return NotImplemented
    return method(_replaced(a, bound), axis, out, keepdims=keepdims)


@composes(numpy.nanargmin)
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    return _position(ndarray.argmin, math.inf, a, axis, out, keepdims)


@composes(numpy.nanargmax)
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    return _position(ndarray.argmax, -math.inf, a, axis, out, keepdims)


def _ratio(total: Any, count: Any) -> Any:
    return (total / count).astype(total.dtype, copy=False)


def _mean_and_count(a: Any, axis: Any) -> tuple[Any, Any]:
    total, count = _replaced(a, 0).sum(axis, keepdims=True), (~isnan(a)).sum(axis, keepdims=True)
    return SILENT.copy().run(_ratio, total, count), count


@composes(numpy.nanmean)
def nanmean(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, **others: Any) -> Any:
    if not _is_filled(a) or dtype is not None or out is not None or type(keepdims) is not bool or others:
        return NotImplemented
    if a.dtype.kind not in "fc":
        return a.mean(axis, keepdims=keepdims)
    if (axes := axes_of(axis, a.ndim)) is None:
        return NotImplemented
    mean, count = _mean_and_count(a, axis)
    if not count.all():
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=2)
    return _without(mean, axes, keepdims)


def _variance(a: Any, axis: Any, ddof: Any, keepdims: Any) -> Any:
    if not _is_filled(a) or a.dtype.kind == "c" or not is_integer(ddof) or type(keepdims) is not bool:
        return NotImplemented
    if a.dtype.kind != "f":
        return a.var(axis, ddof=ddof, keepdims=keepdims)
    if (axes := axes_of(axis, a.ndim)) is None:
        return NotImplemented
    mean, count = _mean_and_count(a, axis)
    freedom = count - int(ddof)
    squares = (where(isnan(a), 0, a - mean) ** 2).sum(axis, keepdims=True)
    variance = SILENT.copy().run(_ratio, squares, freedom)
    if freedom.min() <= 0:
        warnings.warn("Degrees of freedom <= 0 for slice.", RuntimeWarning, stacklevel=3)
        variance = where(freedom > 0, variance, math.nan)
    return _without(variance, axes, keepdims)


@composes(numpy.nanvar)
def nanvar(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False, **others: Any
) -> Any:
    return _variance(a, axis, ddof, keepdims) if dtype is None and out is None and not others else NotImplemented


@composes(numpy.nanstd)
def nanstd(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False, **others: Any
) -> Any:
    variance = _variance(a, axis, ddof, keepdims) if dtype is None and out is None and not others else NotImplemented
    return variance if variance is NotImplemented else sqrt(variance)
