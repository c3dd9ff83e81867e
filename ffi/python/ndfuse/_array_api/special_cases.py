"""Elementwise functions whose values at infinities and zeros the standard defines otherwise than NumPy."""

from typing import Any

import numpy

import ndfuse

np: Any = ndfuse


def expm1(x: Any, /) -> Any:
    if x.dtype.kind != "c":
        return np.expm1(x)
    with numpy.errstate(invalid="ignore"):
        # The subtraction makes a real part of -0 positive, and changes nothing else.
        return np.where(np.isfinite(x), np.expm1(x) - complex(-0.0, 0.0), np.exp(x) - 1)


def tanh(x: Any, /) -> Any:
    if x.dtype.kind != "c":
        return np.tanh(x)
    result = np.asarray(np.tanh(x), device=x.device)
    result.imag = np.where(np.isinf(x.real), np.copysign(result.imag, x.imag), result.imag)
    return result


def floor_divide(x1: Any, x2: Any, /) -> Any:
    if np.result_type(x1, x2).kind != "f":
        return np.floor_divide(x1, x2)
    with numpy.errstate(invalid="ignore"):
        return np.where(np.isinf(x1) | np.isinf(x2), np.divide(x1, x2), np.floor_divide(x1, x2))


FUNCTIONS = {"expm1": expm1, "tanh": tanh, "floor_divide": floor_divide}
