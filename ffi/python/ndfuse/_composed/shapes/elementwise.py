"""Functions of each element that NumPy builds from its ufuncs."""

import math
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, ndarray
from .._registry import composes
from ..common import isnan, where

_arctan2 = stand_in(numpy.arctan2)
_sin = stand_in(numpy.sin)


def _has_axes(array: Any) -> bool:
    return type(array) is ndarray and array.ndim > 0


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
