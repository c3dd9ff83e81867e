"""Sorting and searching."""

from typing import Any

import numpy

from ..._native import beside, ndarray, record_method
from ..common import axis_of
from . import shared_sort
from .routing import Array, extends, laid_like

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
# From this many elements, sharing the work between threads beats NumPy.
_MANY = 4096


def _along(name: str, a: Any, axis: Any, kind: Any, order: Any, stable: Any) -> Array:
    is_known = kind in _KINDS and (stable is None or (kind is None and type(stable) is bool))
    if type(a) is not ndarray or order is not None or not is_known:
        return NotImplemented
    if a.device == "cpu":
        # Only a sort comes here on `cpu`.
        a, axis = (a.ravel(), 0) if axis is None else (a, axis_of(axis, a.ndim))
        return NotImplemented if axis is None else shared_sort.sorted_copy(a, axis)
    if axis is None:
        return record_method(name, [a.ravel()])
    if axis_of(axis, a.ndim) is None:
        return NotImplemented
    return record_method(name, [a.swapaxes(axis, -1)]).swapaxes(axis, -1)


def _is_shared(a: Array, *rest: Any, **keywords: Any) -> bool:
    return shared_sort.gains(a)


@extends(numpy.sort, 2 * shared_sort.SHARE, _is_shared)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **other: Any) -> Array:
    result = NotImplemented if other else _along("sort", a, axis, kind, order, stable)
    return result if result is NotImplemented or axis is None else laid_like(a, result)


@extends(numpy.ndarray.sort, 2 * shared_sort.SHARE, _is_shared)
def sort_in_place(
    a: Any, /, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **other: Any
) -> Any:
    is_plain = not other and axis is not None and type(a) is ndarray and a.flags.writeable
    result = _along("sort", a, axis, kind, order, stable) if is_plain else NotImplemented
    if result is NotImplemented:
        return result
    a[...] = result
    return None


@extends(numpy.argsort)
@extends(numpy.ndarray.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **other: Any) -> Array:
    result = NotImplemented if other else _along("argsort", a, axis, kind, order, stable)
    return result if result is NotImplemented or result.flags.c_contiguous else result.copy()


def _has_many_keys(a: Array, v: Any = None, *rest: Any, **keywords: Any) -> bool:
    """NumPy compares complex numbers the faster."""
    return type(v) is ndarray and v.size >= _MANY and "c" not in (a.dtype.kind, v.dtype.kind)


@extends(numpy.searchsorted, _MANY, _has_many_keys)
@extends(numpy.ndarray.searchsorted, _MANY, _has_many_keys)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = (a, beside(a, v)) if type(a) is ndarray else (beside(v, a) if type(v) is ndarray else None, v)
    if a is None or v is None or a.ndim != 1 or side not in ("left", "right") or sorter is not None:
        return NotImplemented
    found = record_method(f"search_{side}", [a, v])
    return found if found.ndim else found[()]
