"""Functions that give views: splits, turns and windows."""

from itertools import pairwise
from typing import Any

import numpy
from numpy.lib import stride_tricks

from ..._functions import stand_in
from ..._native import layout_flags, ndarray, restride
from .._registry import composes
from ..common import WHOLE, axes_of, axis_of, composes_if_present, is_integer

_broadcast_to = stand_in(numpy.broadcast_to)
_flip = stand_in(numpy.flip)


def _pieces(array: Any, cuts: Any, axis: Any, *, equal: bool) -> Any:
    if type(array) is not ndarray or (axis := axis_of(axis, array.ndim)) is None:
        return NotImplemented
    extent, before = array.shape[axis], (WHOLE,) * axis
    if is_integer(cuts):
        if cuts <= 0 or (equal and extent % int(cuts)):
            return NotImplemented
        length, longer = divmod(extent, int(cuts))
        bounds = [at * length + min(at, longer) for at in range(int(cuts) + 1)]
    else:
        if type(cuts) in (ndarray, numpy.ndarray) and cuts.ndim == 1:
            cuts = cuts.tolist()
        if type(cuts) not in (list, tuple, range) or not all(map(is_integer, cuts)):
            return NotImplemented
        bounds = [0, *cuts, extent]
    return [array[(*before, slice(start, stop))] for start, stop in pairwise(bounds)]


@composes(numpy.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _pieces(ary, indices_or_sections, axis, equal=False)


@composes(numpy.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _pieces(ary, indices_or_sections, axis, equal=True)


@composes(numpy.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _pieces(ary, indices_or_sections, int(type(ary) is ndarray and ary.ndim > 1), equal=True)


@composes(numpy.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    is_matrix = type(ary) is ndarray and ary.ndim > 1
    return _pieces(ary, indices_or_sections, 0, equal=True) if is_matrix else NotImplemented


@composes(numpy.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _pieces(ary, indices_or_sections, 2, equal=True)


@composes_if_present("unstack")
def unstack(x: Any, /, *, axis: Any = 0) -> Any:
    if type(x) is not ndarray or (axis := axis_of(axis, x.ndim)) is None:
        return NotImplemented
    before = (WHOLE,) * axis
    return tuple([x[(*before, at)] for at in range(x.shape[axis])])


@composes(numpy.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    if type(m) is not ndarray or not is_integer(k) or type(axes) not in (tuple, list):
        return NotImplemented
    plane = axes_of(tuple(axes), m.ndim)
    if plane is None or len(plane) != 2:
        return NotImplemented
    mirrored = _flip(m, ((), plane[1], plane, plane[0])[k % 4])
    return mirrored.swapaxes(*plane) if k % 2 else mirrored


@composes(numpy.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: Any = False) -> Any:
    if any(type(array) is not ndarray for array in args):
        return NotImplemented
    shapes = [array.shape for array in args]
    common = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(common) - len(shape)):
            if common[axis] == 1:
                common[axis] = extent
            elif extent not in (1, common[axis]):
                return NotImplemented
    full = tuple(common)
    return tuple([array if array.shape == full else _broadcast_to(array, full) for array in args])


def _restrided(array: Any, shape: Any, strides: Any, writeable: Any) -> Any:
    view = restride(array, shape, strides, bool(writeable))
    # Only NumPy's arrays can be written where their elements overlap.
    if view is None or (writeable and layout_flags(view)[2] != layout_flags(array)[2]):
        return NotImplemented
    return view


@composes(stride_tricks.as_strided)
def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: Any = False, writeable: Any = True, **newer: Any
) -> Any:
    if type(x) is not ndarray or type(strides) not in (tuple, list) or newer:
        return NotImplemented
    shape = x.shape if shape is None else shape
    return _restrided(x, shape, strides, writeable) if type(shape) in (tuple, list) else NotImplemented


@composes(stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: Any = False, writeable: Any = False
) -> Any:
    if type(x) is not ndarray:
        return NotImplemented
    window = window_shape if type(window_shape) in (tuple, list) else (window_shape,)
    axes: Any = range(x.ndim) if axis is None else axis if type(axis) in (tuple, list) else (axis,)
    if len(window) != len(axes):
        return NotImplemented
    shape, strides = list(x.shape), list(x.strides)
    for length, listed in zip(window, axes, strict=True):
        slid = axis_of(listed, x.ndim)
        if slid is None or not is_integer(length) or not 0 <= length <= shape[slid]:
            return NotImplemented
        shape[slid] -= int(length) - 1
        shape.append(length)
        strides.append(strides[slid])
    return _restrided(x, shape, strides, writeable)
