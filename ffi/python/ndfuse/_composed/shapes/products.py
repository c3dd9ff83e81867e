"""Products of vectors, matrices and tensors, and their aliases in `linalg`."""

import math
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, ndarray
from .._registry import composes
from ..common import axes_of, axis_of, empty_like, is_integer

_diagonal = stand_in(numpy.diagonal)
_inv = stand_in(numpy.linalg.inv)
_matmul = stand_in(numpy.matmul)
_matrix_transpose = stand_in(numpy.matrix_transpose)
_moveaxis = stand_in(numpy.moveaxis)
_outer = stand_in(numpy.outer)
_trace = stand_in(numpy.trace)
_vecdot = stand_in(numpy.vecdot)


def _both(a: Any, b: Any) -> tuple[Any, Any] | None:
    """Return both as our arrays with axes, if one is already ours."""
    model = a if type(a) is ndarray else b
    if type(model) is not ndarray or (a := beside(model, a)) is None or (b := beside(model, b)) is None:
        return None
    return (a, b) if a.ndim and b.ndim else None


@composes(numpy.kron)
def kron(a: Any, b: Any) -> Any:
    if (both := _both(a, b)) is None or (ndim := max(both[0].ndim, both[1].ndim)) > 32:
        return NotImplemented
    a, b = both
    blocks, block = (1,) * (ndim - a.ndim) + a.shape, (1,) * (ndim - b.ndim) + b.shape
    spaced_a, spaced_b = [1] * (2 * ndim), [1] * (2 * ndim)
    spaced_a[::2], spaced_b[1::2] = blocks, block
    return (a.reshape(spaced_a) * b.reshape(spaced_b)).reshape([m * n for m, n in zip(blocks, block, strict=True)])


@composes(numpy.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    if (both := _both(a, b)) is None:
        return NotImplemented
    a, b = both
    if is_integer(axes) and 0 <= axes <= min(a.ndim, b.ndim):
        inner_a: Any = tuple(range(a.ndim - int(axes), a.ndim))
        inner_b: Any = tuple(range(axes))
    elif type(axes) in (tuple, list) and len(axes) == 2:
        listed = [tuple(own) if type(own) in (tuple, list) else (own,) for own in axes]
        inner_a, inner_b = axes_of(listed[0], a.ndim), axes_of(listed[1], b.ndim)
    else:
        return NotImplemented
    shape_a, shape_b = a.shape, b.shape
    if inner_a is None or inner_b is None or (inner := [shape_a[k] for k in inner_a]) != [shape_b[k] for k in inner_b]:
        return NotImplemented
    outer_a = [axis for axis in range(a.ndim) if axis not in inner_a]
    outer_b = [axis for axis in range(b.ndim) if axis not in inner_b]
    rows, columns = [shape_a[axis] for axis in outer_a], [shape_b[axis] for axis in outer_b]
    left = a.transpose((*outer_a, *inner_a)).reshape(math.prod(rows), math.prod(inner))
    right = b.transpose((*inner_b, *outer_b)).reshape(math.prod(inner), math.prod(columns))
    return (left @ right).reshape(rows + columns)


@composes(numpy.cross)
def cross(a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None) -> Any:
    if (both := _both(a, b)) is None:
        return NotImplemented
    a, b = both
    if axis is not None:
        axisa = axisb = axisc = axis
    axisa, axisb, axisc = axis_of(axisa, a.ndim), axis_of(axisb, b.ndim), axis_of(axisc, max(a.ndim, b.ndim))
    if None in (axisa, axisb, axisc) or a.shape[axisa] != 3 or b.shape[axisb] != 3:
        return NotImplemented
    a, b = _moveaxis(a, axisa, -1), _moveaxis(b, axisb, -1)
    try:
        shape = a.shape if a.shape == b.shape else numpy.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        return NotImplemented
    product = empty_like(a, numpy.promote_types(a.dtype, b.dtype), "C", shape=shape)
    # Slices stay arrays even of one vector, where elements would become scalars with rules of their own.
    x, y, z = [(..., slice(at, at + 1)) for at in range(3)]
    for own, next_one, last in ((x, y, z), (y, z, x), (z, x, y)):
        product[own] = a[next_one] * b[last] - a[last] * b[next_one]
    return _moveaxis(product, -1, axisc)


@composes(numpy.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    if type(a) is not ndarray or a.ndim < 2 or a.shape[-1] != a.shape[-2] or not is_integer(n):
        return NotImplemented
    if n == 0:
        identity = empty_like(a)
        identity[...] = stand_in(numpy.eye)(a.shape[-1], dtype=a.dtype, device=a.device)
        return identity
    square, power, left = a if n > 0 else _inv(a), None, abs(int(n))
    while left:
        if left & 1:
            power = square if power is None else power @ square
        if left := left >> 1:
            square = square @ square
    return power


@composes(numpy.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return _matmul(x1, x2)


@composes(numpy.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    return _vecdot(x1, x2, axis=axis)


@composes(numpy.linalg.outer)
def outer(x1: Any, x2: Any, /) -> Any:
    return _outer(x1, x2) if type(x1) is type(x2) is ndarray and x1.ndim == x2.ndim == 1 else NotImplemented


@composes(numpy.linalg.tensordot)
def _tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return tensordot(x1, x2, axes)


@composes(numpy.linalg.cross)
def _cross(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    return NotImplemented if axis is None else cross(x1, x2, axis=axis)


@composes(numpy.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    return _matrix_transpose(x)


@composes(numpy.linalg.diagonal)
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return _diagonal(x, offset, -2, -1)


@composes(numpy.linalg.trace)
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return _trace(x, offset, -2, -1, dtype)
