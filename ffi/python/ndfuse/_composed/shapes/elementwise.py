"""Functions of each element that NumPy builds from its ufuncs."""

import math
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, layout_flags, ndarray
from .._registry import composes
from ..common import NUMBERS, is_real, isnan, where

_arctan2 = stand_in(numpy.arctan2)
_isfinite = stand_in(numpy.isfinite)
_sin = stand_in(numpy.sin)
_zeros_like = stand_in(numpy.zeros_like)


def _has_axes(array: Any) -> bool:
    return type(array) is ndarray and array.ndim > 0


@composes(numpy.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Any:
    model = a if _has_axes(a) else b
    if not (_has_axes(model) and is_real(rtol) and is_real(atol) and abs(rtol) < math.inf > abs(atol)):
        return NotImplemented
    a, b = [side if type(side) in NUMBERS else beside(model, side) for side in (a, b)]
    if a is None or b is None:
        return NotImplemented
    if isinstance(b, int) or (type(b) is ndarray and b.dtype.kind in "biu"):
        b = b.astype(float) if type(b) is ndarray else float(b)
    with numpy.errstate(invalid="ignore"):
        close = (abs(a - b) <= atol + rtol * abs(b)) & _isfinite(b) | (a == b)
        return close | isnan(a) & isnan(b) if equal_nan else close


@composes(numpy.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Any:
    close = isclose(a, b, rtol, atol, equal_nan)
    return close if close is NotImplemented else bool(close.all())


@composes(numpy.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    if type(a1) is not ndarray or type(a2) is not ndarray:
        model = a1 if type(a1) is ndarray else a2
        if type(model) is not ndarray or (a1 := beside(model, a1)) is None or (a2 := beside(model, a2)) is None:
            return NotImplemented
    if a1.shape != a2.shape:
        return False
    return bool(((a1 == a2) | isnan(a1) & isnan(a2) if equal_nan else a1 == a2).all())


@composes(numpy.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    return x == math.inf if type(x) is ndarray and x.dtype.kind == "f" and out is None else NotImplemented


@composes(numpy.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    return x == -math.inf if type(x) is ndarray and x.dtype.kind == "f" and out is None else NotImplemented


@composes(numpy.nan_to_num)
def nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not _has_axes(x) or type(copy) is not bool or not (copy or layout_flags(x)[2]):
        return NotImplemented
    if x.dtype.kind not in "fc":
        return x.copy("K") if copy else x
    limits = numpy.finfo(x.dtype)
    most = float(limits.max)
    given = nan, most if posinf is None else posinf, -most if neginf is None else neginf
    if not all(map(is_real, given)):
        return NotImplemented
    for_nan, for_high, for_low = map(limits.dtype.type, given)

    def finite(real: Any) -> Any:
        return where(isnan(real), for_nan, where(real == math.inf, for_high, where(real == -math.inf, for_low, real)))

    if copy and x.dtype.kind == "f" and 0 not in x.strides:
        return finite(x)
    x = x.copy("K") if copy else x
    for real in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
        real[...] = finite(real)
    return x


@composes(numpy.angle)
def angle(z: Any, deg: Any = False) -> Any:
    if not _has_axes(z):
        return NotImplemented
    radians = _arctan2(z.imag, z.real) if z.dtype.kind == "c" else _arctan2(0, z)
    return radians * (180 / math.pi) if deg else radians


@composes(numpy.sinc)
def sinc(x: Any) -> Any:
    # NumPy's versions differ at zero in float16.
    if not _has_axes(x) or x.dtype.kind == "c" or x.dtype.char == "e":
        return NotImplemented
    angles = math.pi * x
    angles = where(angles == 0, 1e-10, angles)
    return _sin(angles) / angles


@composes(numpy.polyval)
def polyval(p: Any, x: Any) -> Any:
    if not _has_axes(x) or (p := beside(x, p)) is None or p.ndim != 1:
        return NotImplemented
    value = _zeros_like(x)
    for at in range(len(p)):
        value = value * x + p[at]
    return value
