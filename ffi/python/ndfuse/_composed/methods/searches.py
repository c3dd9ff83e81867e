"""Functions that look each element of a large array up in a sorted table. The searches run on every core."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, export, ndarray, record_method
from ..common import SILENT, is_integer, where
from .routing import Array, extends

_bincount = stand_in(numpy.bincount)
# From this many elements the searches repay preparing the table.
_MANY = 1 << 15
# `interp` in NumPy starts each search where the last one ended, which is quick unless the points jump about.
_SAMPLED_POINTS = 256


def _is_real(array: Any) -> bool:
    return type(array) is ndarray and array.ndim > 0 and array.size > 0 and array.dtype.kind in "iuf"


def _table(model: Array, given: Any) -> Any:
    """Return a vector of real numbers as a NumPy array of its own, or `None`."""
    table = beside(model, given)
    return export(table).copy() if _is_real(table) and table.ndim == 1 else None


def _rank(table: Any, keys: Array, side: str) -> Array:
    return record_method(f"search_{side}", [beside(keys, table), keys])


def _is_large(x: Array, *rest: Any, **keywords: Any) -> bool:
    return bool(x.size >= _MANY)


@extends(numpy.digitize, _MANY, _is_large)
def digitize(x: Any, bins: Any, right: Any = False) -> Array:
    edges = _table(x, bins) if _is_real(x) and type(right) is bool else None
    if edges is None or not (edges[:-1] <= edges[1:]).all():
        return NotImplemented
    return _rank(edges, x, "left" if right else "right")


def _jumps_about(x: Array, *rest: Any, **keywords: Any) -> bool:
    if not _is_large(x) or not _is_real(x):
        return False
    first = export(x[(0,) * (x.ndim - 1)][:_SAMPLED_POINTS])
    rises = first[1:] > first[:-1]
    return bool(numpy.count_nonzero(rises[1:] != rises[:-1]) > _SAMPLED_POINTS // 4)


@extends(numpy.interp, _MANY, _jumps_about)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Array:
    has_plain_ends = all(end is None or type(end) in (int, float, numpy.float64) for end in (left, right))
    if not _is_real(x) or period is not None or not has_plain_ends:
        return NotImplemented
    knots, values = _table(x, xp), _table(x, fp)
    if knots is None or values is None or knots.size != values.size or knots.size > x.size:
        return NotImplemented
    return SILENT.copy().run(_on_segments, x, knots.astype(float), values.astype(float), left, right)


def _on_segments(x: Array, knots: Any, values: Any, left: Any, right: Any) -> Array:
    widths = numpy.diff(knots)
    # The last knot starts a segment with no slope. NumPy has further rules for slopes that are not finite.
    slopes = numpy.append(numpy.diff(values) / widths, 0)
    if knots.size < 2 or not (numpy.isfinite(slopes).all() and numpy.isfinite(widths).all() and (widths > 0).all()):
        return NotImplemented
    x = x.astype(float, order="C", copy=False)
    inside = x.clip(knots[0], knots[-1])
    segment = _rank(knots[1:], inside, "right")
    slope, start, value = (beside(x, table)[segment] for table in (slopes, knots, values))
    result = where(inside == start, value, slope * (inside - start) + value)
    result = result if left is None else where(x < knots[0], float(left), result)
    return result if right is None else where(x > knots[-1], float(right), result)


def _has_inexact_elements(element: Array, *rest: Any, **keywords: Any) -> bool:
    """NumPy looks integers up in a table of its own, which is as fast."""
    return _is_large(element) and element.dtype.kind == "f"


@extends(numpy.isin, _MANY, _has_inexact_elements)
def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False, **other: Any) -> Array:
    wanted: Any = beside(element, test_elements) if _is_real(element) else None
    if other or not _is_real(wanted) or assume_unique is not False or type(invert) is not bool:
        return NotImplemented
    # NumPy compares integers of mixed signs exactly, and their common type does not.
    if element.dtype.kind != "f" and numpy.promote_types(element.dtype, wanted.dtype).kind == "f":
        return NotImplemented
    table = numpy.unique(export(wanted))
    element = element.astype(element.dtype, order="C", copy=False)
    nearest = beside(element, table)[_rank(table[:-1], element, "left")]
    return nearest != element if invert else nearest == element


@extends(numpy.histogram2d, _MANY, _is_large)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    counts = bins if type(bins) in (tuple, list) else (bins, bins)
    if not (_is_real(x) and _is_real(y) and x.ndim == 1 and x.shape == y.shape and x.dtype == y.dtype):
        return NotImplemented
    if len(counts) != 2 or not all(map(is_integer, counts)) or density:
        return NotImplemented
    if weights is not None and not (_is_real(weights) and weights.shape == x.shape):
        return NotImplemented
    # The extremes are all that NumPy needs to choose the edges, or to refuse the call.
    extremes = [numpy.array([each.min(), each.max()] if range is None else [0, 0], x.dtype) for each in (x, y)]
    try:
        _, *edges = numpy.histogram2d(extremes[0], extremes[1], counts, range)
    except (TypeError, ValueError):
        return NotImplemented
    if range is not None and any(limits is None for limits in range):
        return NotImplemented
    # Bin 0 and the one past the last take what lies outside. The last edge belongs to the last bin.
    row, column = (_rank(own, each, "right") - (each == own[-1]) for own, each in zip(edges, (x, y), strict=True))
    height, width = (own.size + 1 for own in edges)
    totals = _bincount(row * width + column, weights, height * width).reshape(height, width)
    return totals.astype(float)[1:-1, 1:-1], *(beside(x, own).copy() for own in edges)
