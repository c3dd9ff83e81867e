"""Choosing along an axis, and among several arrays."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from .._registry import composes

_arange = stand_in(numpy.arange)
_copyto = stand_in(numpy.copyto)
_full = stand_in(numpy.full)
_NUMBERS = (bool, int, float, complex)


def _along(array: Any, indices: Any, axis: Any) -> tuple[Any, ...] | None:
    """Return the subscripts that follow `indices` along one axis, and each element's own place along the others."""
    if type(array) is not ndarray or type(indices) is not ndarray or type(axis) is not int:
        return None
    ndim = array.ndim
    if indices.ndim != ndim or not -ndim <= axis < ndim or indices.dtype.kind not in "iu":
        return None
    axis, device = axis % ndim, array.device
    return tuple(
        indices if other == axis else _arange(extent, device=device)[(...,) + (None,) * (ndim - 1 - other)]
        for other, extent in enumerate(array.shape)
    )


@composes(numpy.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    if axis is None and type(arr) is ndarray:
        arr, axis = arr.reshape(-1), 0
    key = _along(arr, indices, axis)
    return NotImplemented if key is None else arr[key]


@composes(numpy.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> Any:
    key = _along(arr, indices, axis)
    if key is None:
        return NotImplemented
    arr[key] = values
    return None


@composes(numpy.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if not (type(condlist) in (list, tuple) and type(choicelist) in (list, tuple) and len(condlist) == len(choicelist)):
        return NotImplemented
    if not condlist or not all(type(condition) is ndarray and condition.dtype == bool for condition in condlist):
        return NotImplemented
    choices = [*choicelist, default]
    if not all(type(c) is ndarray or type(c) in _NUMBERS or isinstance(c, numpy.number) for c in choices):
        return NotImplemented
    dtype = numpy.result_type(*(c if type(c) in _NUMBERS else c.dtype for c in choices))
    try:
        # NumPy makes an array of each number and casts that, so one that does not fit wraps around.
        choices = [numpy.array(c).astype(dtype)[()] if type(c) in _NUMBERS else c for c in choices]
        shape = numpy.broadcast_shapes(*{array.shape for array in (*condlist, *choices)})
    except (ValueError, OverflowError):
        return NotImplemented
    result = _full(shape, 0, dtype, device=condlist[0].device)
    result[...] = choices.pop()
    # The first condition that holds wins, so it is applied last.
    for condition, choice in zip(reversed(condlist), reversed(choices), strict=True):
        _copyto(result, choice, where=condition)
    return result
