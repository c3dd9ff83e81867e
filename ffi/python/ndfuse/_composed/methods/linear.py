"""Linear systems. As in NumPy, they are solved in double precision whatever their type."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, ndarray, record_method
from .routing import Array, extends

_eye, _isnan = stand_in(numpy.eye), stand_in(numpy.isnan)


def _is_square(a: Any) -> bool:
    return type(a) is ndarray and a.ndim >= 2 and a.shape[-1] == a.shape[-2]


def _in_double(name: str, *arrays: Array) -> Array:
    if any(array.dtype == numpy.float16 for array in arrays):
        return NotImplemented
    dtype = numpy.result_type(*(array.dtype if array.dtype.kind in "fc" else numpy.float64 for array in arrays))
    wide = numpy.promote_types(dtype, numpy.float64)
    result = record_method(name, [array.astype(wide, copy=False) for array in arrays])
    # A failure shows as NaN. NumPy then tells a singular matrix, for which it raises, from one that holds NaN.
    return NotImplemented if _isnan(result).any() else result.astype(dtype, copy=False)


@extends(numpy.vdot)
def vdot(*arguments: Any, **keywords: Any) -> Array:
    """The binding leaves long complex vectors on `cpu` to NumPy's BLAS, which this has counted as a library call."""
    return NotImplemented


@extends(numpy.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    a, b = (a, beside(a, b)) if type(a) is ndarray else (beside(b, a), b)
    if not _is_square(a) or b is None or b.ndim == 0:
        return NotImplemented
    result = _in_double("solve", a, b[:, None] if b.ndim == 1 else b)
    return result if result is NotImplemented or b.ndim > 1 else result[..., 0]


@extends(numpy.linalg.inv)
def inv(a: Any) -> Array:
    if not _is_square(a):
        return NotImplemented
    return _in_double("solve", a, _eye(a.shape[-1], dtype=a.dtype, device=a.device))


@extends(numpy.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Array:
    if not _is_square(a):
        return NotImplemented
    # The transpose of a Hermitian matrix is its conjugate, whose lower factor is the transpose of the upper one.
    result = _in_double("cholesky", a.mT if upper else a)
    return result.mT.copy() if upper and result is not NotImplemented else result
