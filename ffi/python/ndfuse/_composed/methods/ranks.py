"""Medians, quantiles, partitions and distinct values, made of a sort so that a device's arrays stay on it.

On `cpu` too, NumPy's vectorised sort is faster than its selection of several ranks, or its hashing of integers.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray, record_method
from ..common import arange, axes_of, axis_of, concatenate, empty_like, is_integer, isnan, where
from .order import argsort, sort
from .routing import Array, off_host
from .shared_sort import is_negative_zero, is_wide

_flatnonzero, _sort, _stack = stand_in(numpy.flatnonzero), stand_in(numpy.sort), stand_in(numpy.stack)
_FEATURES = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
# From this many elements, the sort gains more on `cpu` than Python's share of the work costs.
_MANY = 1 << 14
# Each quantile is a few operations of its own, so NumPy takes a call that asks for many.
_MOST_QUANTILES = 128


def _is_ordered(a: Any) -> bool:
    return type(a) is ndarray and a.ndim > 0 and a.size > 0 and a.dtype.kind in "iuf"


def _sorts_faster(a: Array, *rest: Any, **keywords: Any) -> bool:
    """Zeros of both signs have no one order, and a result's layout follows that of three or more axes."""
    if a.size < _MANY or not is_wide(a) or (a.ndim > 2 and not a.flags.c_contiguous):
        return False
    is_vectorised = _FEATURES.get("AVX2") or _FEATURES.get("ASIMD")
    return bool(is_vectorised) and (a.dtype.kind != "f" or not is_negative_zero(a).any())


def _would_be_hashed(ar: Array, *rest: Any, **keywords: Any) -> bool:
    return not rest and not keywords and ar.dtype.kind != "f" and _sorts_faster(ar)


def _of_sorted(a: Any, axis: Any, keepdims: Any, pick: Callable[[Array], list[Array]], is_listed: bool = False) -> Any:
    """Have `pick` take columns from the sorted elements of some axes, as rows. A NaN in a row is its result."""
    axes = axes_of(axis, a.ndim) if _is_ordered(a) and type(keepdims) is bool else None
    if not axes:
        return NotImplemented
    kept = [at for at in range(a.ndim) if at not in axes]
    rows = _sort(a.transpose(*kept, *axes).reshape(*(a.shape[at] for at in kept), -1))
    picked, last = pick(rows), rows[..., -1:]
    if a.dtype.kind == "f":
        picked = [where(isnan(last), last, one) for one in picked]
    shape = [1 if at in axes else n for at, n in enumerate(a.shape) if keepdims or at in kept]
    if is_listed:
        return _stack(picked).reshape(-1, *shape)
    if shape:
        return picked[0].reshape(shape)
    # A lone NaN keeps the array's type in NumPy.
    result = picked[0][0]
    return last[0] if result != result and isnan(last[0]) else result


@off_host(numpy.median, _MANY, _sorts_faster)
def median(a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False) -> Any:
    def middle(rows: Array) -> list[Array]:
        count = rows.shape[-1]
        return [rows[..., (count - 1) // 2 : count // 2 + 1].mean(-1, keepdims=True)]

    return _of_sorted(a, axis, keepdims, middle) if out is None else NotImplemented


def _between(rows: Array, fraction: float, is_weak: bool) -> Array:
    """Interpolate as NumPy does, from the nearer neighbour."""
    last = rows.shape[-1] - 1
    below = int(last * fraction)
    # At the end NumPy counts the weight from index -1, where it multiplies a difference of zero.
    weight = last * fraction - (below if below < last else -1)
    low, high = (rows[..., at : at + 1] for at in (below, min(below + 1, last)))
    number = float if is_weak else numpy.float64
    return low + (high - low) * number(weight) if weight < 0.5 else high - (high - low) * number(1 - weight)


@functools.cache
def _is_weak_in_numpy(function: Any) -> bool:
    """Whether a Python float leaves float32 as it is, with the arithmetic of `_between`. That has varied by release."""
    probe = numpy.sqrt(numpy.arange(1000, dtype=numpy.float32))
    wanted = function(probe, 0.777)
    got = _between(probe, 0.777 / (100 if function is numpy.percentile else 1), True)
    return bool(wanted.dtype == got.dtype and wanted == got[0])


def _compose_quantile(target: Any, whole: int) -> None:
    @off_host(target, _MANY, _sorts_faster)
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        method: Any = "linear",
        keepdims: Any = False,
        **other: Any,
    ) -> Any:
        is_number = type(q) in (int, float)
        if other or out is not None or type(method) is not str or method != "linear" or not _is_ordered(a):
            return NotImplemented
        if not is_number and type(q) not in (list, tuple, ndarray, numpy.ndarray, numpy.float64):
            return NotImplemented
        given = numpy.asarray(q)
        # Whole quantiles pick elements, of the array's own type.
        if given.dtype != numpy.float64 and (given.dtype != numpy.int64 or whole == 1):
            return NotImplemented
        if given.ndim > 1 or not 0 < given.size <= _MOST_QUANTILES or not ((given >= 0) & (given <= whole)).all():
            return NotImplemented
        if is_number and a.dtype.kind == "f" and a.itemsize < 8 and not _is_weak_in_numpy(target):
            return NotImplemented
        fractions = (given / whole).reshape(-1).tolist()
        return _of_sorted(
            a, axis, keepdims, lambda rows: [_between(rows, one, is_number) for one in fractions], given.ndim > 0
        )


_compose_quantile(numpy.quantile, 1)
_compose_quantile(numpy.percentile, 100)


def _partitions(a: Any, kth: Any, axis: Any, kind: Any, order: Any) -> bool:
    """Whether the call is valid. A sorted array is then partitioned at every place."""
    if type(a) is not ndarray or a.ndim == 0 or order is not None or type(kind) is not str or kind != "introselect":
        return False
    if axis is not None and axis_of(axis, a.ndim) is None:
        return False
    extent, places = a.size if axis is None else a.shape[axis], kth if type(kth) in (list, tuple) else [kth]
    return len(places) > 0 and all(is_integer(place) and -extent <= place < extent for place in places)


@off_host(numpy.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Array:
    return sort(a, axis) if _partitions(a, kth, axis, kind, order) else NotImplemented


@off_host(numpy.ndarray.partition)
def partition_in_place(a: Any, kth: Any, /, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Any:
    is_plain = axis is not None and _partitions(a, kth, axis, kind, order) and a.flags.writeable
    return a.sort(axis) if is_plain else NotImplemented


@off_host(numpy.argpartition)
@off_host(numpy.ndarray.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Array:
    return argsort(a, axis) if _partitions(a, kth, axis, kind, order) else NotImplemented


@off_host(numpy.unique, _MANY, _would_be_hashed)
def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    **other: Any,
) -> Any:
    options = (return_index, return_inverse, return_counts, equal_nan)
    if type(ar) is not ndarray or ar.size == 0 or ar.dtype.kind == "c" or axis is not None or other:
        return NotImplemented
    if ar.ndim == 0 or any(type(option) not in (bool, int) for option in options):
        return NotImplemented
    flat = ar.ravel()
    order: Array = record_method("argsort", [flat]) if return_index or return_inverse else None
    ordered = _sort(flat) if order is None else flat[order]
    is_first = empty_like(ordered, bool)
    is_first[:1] = True
    differs = ordered[1:] != ordered[:-1]
    is_first[1:] = differs & ~isnan(ordered[:-1]) if equal_nan and ar.dtype.kind == "f" else differs
    starts = _flatnonzero(is_first)
    results = [ordered[starts]]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = empty_like(order)
        inverse[order] = is_first.cumsum() - 1
        results.append(inverse.reshape(ar.shape))
    if return_counts:
        results.append(concatenate([starts[1:], arange(ar.size, ar.size + 1, device=ar.device)]) - starts)
    return tuple(results) if len(results) > 1 else results[0]
