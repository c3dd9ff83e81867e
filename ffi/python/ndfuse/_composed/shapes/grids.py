"""Evenly spaced values, and grids of them."""

import math
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from .._registry import composes
from ..common import along, arange, is_integer

_broadcast_to = stand_in(numpy.broadcast_to)
_empty = stand_in(numpy.empty)
_linspace = stand_in(numpy.linspace)
_power = stand_in(numpy.power)

_DEFAULTS = {int: numpy.dtype(int), float: numpy.dtype(float)}
_REAL_TYPES = frozenset(map(numpy.dtype, "bBhHiIlLqQefd"))


def _are_doubles(*values: Any) -> bool:
    """Whether NumPy computes with each as a finite float64 or int64, as Python does."""
    return all(
        (type(value) in (float, numpy.float64) and math.isfinite(value))
        or (type(value) in (int, numpy.int64) and -(2**52) < value < 2**52)
        for value in values
    )


def _real_dtype(dtype: Any) -> Any:
    """Return the dtype if it is one of our integers or floats."""
    if dtype is int or dtype is float:
        return _DEFAULTS[dtype]
    try:
        dtype = numpy.dtype(dtype)
    except TypeError:
        return None
    return dtype if dtype in _REAL_TYPES and dtype.metadata is None else None


@composes(numpy.logspace)
def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None, axis: Any = 0
) -> Any:
    # A cast to integers would turn the last bit of a power into a whole unit.
    if not _are_doubles(base) or (dtype is not None and ((dtype := _real_dtype(dtype)) is None or dtype.kind != "f")):
        return NotImplemented
    if not (_are_doubles(start, stop) and is_integer(num) and num >= 0 and type(axis) is int and axis == 0):
        return NotImplemented
    powers = _power(base, _linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype, copy=False)


@composes(numpy.meshgrid)
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    if copy is not True or type(indexing) is not str or indexing not in ("xy", "ij"):
        return NotImplemented
    if not all(type(x) is ndarray and x.size for x in xi):
        return NotImplemented
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [along(x if x.ndim == 1 else x.ravel(), axis, len(xi)) for x, axis in zip(xi, axes, strict=True)]
    shape = [xi[axis].size for axis in axes]
    return tuple([(line if sparse else _broadcast_to(line, shape)).copy() for line in lines])


def _grid(lines: list[Any], dtype: Any, sparse: Any) -> Any:
    """Return each vector along an axis of its own: apart if `sparse`, and otherwise broadcast and stacked."""
    ndim = len(lines)
    if sparse:
        return tuple([line[(None,) * axis + (...,) + (None,) * (ndim - axis - 1)] for axis, line in enumerate(lines)])
    grid = _empty([ndim, *map(len, lines)], dtype)
    for axis, line in enumerate(lines):
        grid[axis] = line if axis == ndim - 1 else line[(...,) + (None,) * (ndim - axis - 1)]
    return grid


@composes(numpy.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    if type(dimensions) not in (tuple, list) or dtype is None or (dtype := _real_dtype(dtype)) is None:
        return NotImplemented
    lines = []
    for extent in dimensions:
        if not is_integer(extent) or extent < 0:
            return NotImplemented
        lines.append(arange(0, int(extent), 1, dtype))
    return _grid(lines, dtype, sparse)


@composes(numpy.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any) -> Any:
    grid = indices(shape, dtype) if like is None else NotImplemented
    return NotImplemented if grid is NotImplemented else function(*grid, **kwargs)


def _progression(key: Any) -> tuple[Any, Any, int, bool] | None:
    """Return the start, step and length that a slice stands for, and whether its values are integers."""
    if type(key) is not slice:
        return None
    start, stop, step = 0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step
    counts = type(step) is complex
    if not _are_doubles(start, stop, abs(step) if counts else step):
        return None
    if counts:
        length = int(abs(step))
        return start, 1 if length == 1 else (stop - start) / float(length - 1), length, False
    if step == 0 or not 0 <= (steps := (stop - start) / step) < 2**52:
        return None
    return start, step, math.ceil(steps), all(map(is_integer, (start, stop, step)))


def _subscript(key: Any, sparse: bool) -> Any:
    progressions: Any = [_progression(one) for one in (key if type(key) is tuple else (key,))]
    if not progressions or None in progressions:
        return NotImplemented
    if type(key) is slice and type(key.step) is not complex:
        return arange(progressions[0][0], key.stop, key.step)
    dtype = int if all(is_whole for *_, is_whole in progressions) else float
    lines = [arange(length, dtype=dtype) * step + start for start, step, length, _ in progressions]
    return lines[0] if type(key) is slice else _grid(lines, dtype, sparse)


@composes(numpy.mgrid.__getitem__)
def mgrid(key: Any) -> Any:
    return _subscript(key, sparse=False)


@composes(numpy.ogrid.__getitem__)
def ogrid(key: Any) -> Any:
    return _subscript(key, sparse=True)
