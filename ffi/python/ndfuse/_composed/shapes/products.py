"""Powers of matrices, and the aliases of NumPy's products in `linalg`."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from .._registry import composes
from ..common import axis_of, empty_like, is_integer

_cross = stand_in(numpy.cross)
_diagonal = stand_in(numpy.diagonal)
_inv = stand_in(numpy.linalg.inv)
_matmul = stand_in(numpy.matmul)
_matrix_transpose = stand_in(numpy.matrix_transpose)
_outer = stand_in(numpy.outer)
_tensordot = stand_in(numpy.tensordot)
_trace = stand_in(numpy.trace)
_vecdot = stand_in(numpy.vecdot)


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
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return _tensordot(x1, x2, axes)


@composes(numpy.linalg.cross)
def cross(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    # Unlike `numpy.cross`, it refuses vectors of two.
    shapes = [x.shape if type(x) is ndarray else numpy.shape(x) for x in (x1, x2)]
    if not all((at := axis_of(axis, len(shape))) is not None and shape[at] == 3 for shape in shapes):
        return NotImplemented
    return _cross(x1, x2, axis=axis)


@composes(numpy.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    return _matrix_transpose(x)


@composes(numpy.linalg.diagonal)
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return _diagonal(x, offset, -2, -1)


@composes(numpy.linalg.trace)
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return _trace(x, offset, -2, -1, dtype)
