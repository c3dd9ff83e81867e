"""The norms that need no singular values."""

import math
from typing import Any

import numpy

from ..._native import beside, layout_flags, ndarray, restride
from .._registry import composes
from ..common import axes_of, sqrt


def _squares(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _length(x: Any) -> Any:
    in_c_order, in_fortran_order, _ = layout_flags(x)
    # A dot product reads dense memory faster than a sum does, and does not round the squares of float16.
    if not (in_c_order or in_fortran_order or x.dtype.char == "e"):
        return sqrt(_squares(x).sum())
    flat = x if x.ndim == 1 else x.ravel("A")
    if x.dtype.kind == "c":
        flat = restride(flat.real, (2 * x.size,), (x.itemsize // 2,), False)
    return sqrt(flat.dot(flat))


def _of_vectors(x: Any, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if order is None or (type(order) in (int, float) and order == 2):
        return sqrt(_squares(x).sum(axes, keepdims=keepdims))
    if type(order) not in (int, float):
        return NotImplemented
    if order == 0:
        return (x != 0).sum(axes, x.real.dtype, keepdims=keepdims)
    if order == 1:
        return abs(x).sum(axes, keepdims=keepdims)
    if math.isinf(order):
        return (ndarray.max if order > 0 else ndarray.min)(abs(x), axes, keepdims=keepdims)
    total = (abs(x) ** order).sum(axes, keepdims=keepdims)
    return total ** numpy.reciprocal(order, dtype=total.dtype)


def _of_matrices(x: Any, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if order is None or (type(order) is str and order in ("fro", "f")):
        return _of_vectors(x, None, axes, keepdims)
    if type(order) not in (int, float) or abs(order) not in (1, math.inf):
        return NotImplemented
    sums = abs(x).sum(axes[abs(order) != 1], keepdims=True)
    return (sums.max if order > 0 else sums.min)(axes, keepdims=keepdims)


def _inexact(x: Any, keepdims: Any) -> Any:
    """Return the array in the type that its norm is computed in, or `None` if the call is unusual."""
    if type(x) is not ndarray or not (x.ndim and x.size) or type(keepdims) is not bool:
        return None
    return x if x.dtype.kind in "fc" else x.astype(float)


@composes(numpy.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if (x := _inexact(x, keepdims)) is None:
        return NotImplemented
    if axis is None and (ord is None or (x.ndim == 1 and type(ord) is int and ord == 2)):
        return beside(x, _length(x)).reshape((1,) * x.ndim) if keepdims else _length(x)
    axes = axes_of(axis, x.ndim)
    if axes is None or len(axes) not in (1, 2):
        return NotImplemented
    return (_of_vectors if len(axes) == 1 else _of_matrices)(x, ord, axes, keepdims)


@composes(numpy.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    if (x := _inexact(x, keepdims)) is None or not (axes := axes_of(axis, x.ndim)):
        return NotImplemented
    # For a tuple of axes NumPy may copy the array, and that decides the order of a result with several.
    if type(axis) is tuple and x.ndim - len(axes) > 1 and not x.flags.c_contiguous:
        return NotImplemented
    return _of_vectors(x, ord, axes, keepdims)


@composes(numpy.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
