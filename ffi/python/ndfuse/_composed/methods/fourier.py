"""Fourier transforms, all made of complex ones along the last axis."""

from collections.abc import Callable
from typing import Any

import numpy.fft

from ..._functions import stand_in
from ..._native import ndarray, record_method
from .._registry import composes
from ..common import SILENT, arange, axes_of, axis_of, empty_like
from .routing import Array, extends, laid_like

_exp, _roll, _zeros_like = stand_in(numpy.exp), stand_in(numpy.roll), stand_in(numpy.zeros_like)
# From this many elements, `cpu` transforms faster than NumPy. Real signals take a further pass, so there it wins only
# by sharing several between threads, and it needs more of them if only one axis is transformed.
_MANY, _MANY_REAL, _MANY_REAL_ROWS = 512, 1 << 16, 1 << 19

Step = Callable[[Array, int], Array]


def _fitted(x: Array, length: int) -> Array:
    """Return the signals, cut or padded with zeros."""
    if length <= x.shape[-1]:
        return x[..., :length]
    padded = _zeros_like(x, shape=(*x.shape[:-1], length), order="C")
    padded[..., : x.shape[-1]] = x
    return padded


def _forward(x: Array, n: int) -> Array:
    return record_method("fft", [_fitted(x, n)])


def _inverse(x: Array, n: int) -> Array:
    return record_method("ifft", [_fitted(x, n)])


def _is_worth_halving(x: Array, n: int) -> bool:
    """A real signal of even length can be transformed as a complex one of half that, made of its neighbouring pairs."""
    return bool(n % 2 == 0 and n > 2 and x.size // x.shape[-1] * n >= _MANY_REAL)


def _mixed(spectrum: Array, half: int, sign: int, scale: float) -> Array:
    """Turn frequencies 1 to `half - 1` of the pairs into those of the real signal, or back if `sign` is positive."""
    turns = sign * 1j * _exp(arange(1, half, device=spectrum.device) * (sign * 1j * numpy.pi / half))
    own, mirrored = (((1 + each) * scale).astype(spectrum.dtype) for each in (turns, -turns))
    return spectrum[..., 1:half] * own + spectrum[..., half - 1 : 0 : -1].conj() * mirrored


def _forward_of_pairs(x: Array, n: int) -> Array:
    real, half = "f4" if x.dtype == numpy.float32 else "f8", n // 2
    pairs = _forward(_fitted(x, n).astype(real, order="C", copy=False).view("c8" if real == "f4" else "c16"), half)
    spectrum, first = empty_like(pairs, order="C", shape=(*x.shape[:-1], half + 1)), pairs[..., :1]
    spectrum[..., 1:half] = _mixed(pairs, half, -1, 0.5)
    spectrum[..., :1], spectrum[..., half:] = first.real + first.imag, first.real - first.imag
    return spectrum


def _inverse_to_pairs(x: Array, n: int) -> Array:
    spectrum, half = _fitted(x, n // 2 + 1), n // 2
    pairs = empty_like(x, order="C", shape=(*x.shape[:-1], half))
    low, high = spectrum[..., :1].real, spectrum[..., half:].real
    pairs[..., 1:] = _mixed(spectrum, half, 1, 1)
    pairs[..., :1].real, pairs[..., :1].imag = low + high, low - high
    return _inverse(pairs, half).view(low.dtype)


def _forward_of_real(x: Array, n: int) -> Array:
    if _is_worth_halving(x, n):
        return SILENT.copy().run(_forward_of_pairs, x, n)
    return _forward(x, n)[..., : n // 2 + 1]


def _inverse_to_real(x: Array, n: int) -> Array:
    dtype = numpy.result_type(x.dtype if x.dtype.kind in "fc" else numpy.float64, numpy.complex64)
    if _is_worth_halving(x, n):
        return SILENT.copy().run(_inverse_to_pairs, x.astype(dtype, copy=False), n)
    # The real part of a sum over the positive frequencies is half of the sum over all.
    spectrum, paired = _zeros_like(x, dtype, "C", shape=(*x.shape[:-1], n)), slice(1, min((n + 1) // 2, x.shape[-1]))
    spectrum[..., paired] = x[..., paired]
    spectrum[..., paired] += spectrum[..., paired]
    for unpaired in {0, n // 2} if n % 2 == 0 and n // 2 < x.shape[-1] else {0}:
        spectrum[..., unpaired] = x[..., unpaired].real
    return _inverse(spectrum, n).real


def _transform(a: Any, sizes: Any, axes: Any, norm: Any, last: Step, others: Step) -> Array:
    """Transform the last of the axes by `last`, and the rest by `others`."""
    if type(a) is not ndarray or a.size == 0 or a.dtype == numpy.float16 or type(axes) not in (tuple, list):
        return NotImplemented
    if not axes_of(tuple(axes), a.ndim):
        return NotImplemented
    if sizes is None:
        sizes = [a.shape[axis] for axis in axes]
        sizes[-1] = 2 * (sizes[-1] - 1) if last is _inverse_to_real else sizes[-1]
    if type(sizes) not in (tuple, list) or len(sizes) != len(axes) or not all(type(n) is int and n > 0 for n in sizes):
        return NotImplemented
    if norm not in (None, "backward", "ortho", "forward") or (last is _forward_of_real and a.dtype.kind == "c"):
        return NotImplemented
    steps = [(others, axis, n) for axis, n in zip(axes[:-1], sizes, strict=False)]
    steps.insert(len(steps) if last is _inverse_to_real else 0, (last, axes[-1], sizes[-1]))
    x, points = a, 1
    for step, axis, n in steps:
        x, points = step(x.swapaxes(axis, -1), n).swapaxes(axis, -1), points * n
    if norm == "ortho" or (norm == "forward") == (others is _forward):
        x = x * (points**-0.5 if norm == "ortho" else 1 / points)
    return laid_like(a, x)


def _has_several(a: Array, *rest: Any, **keywords: Any) -> bool:
    return bool(a.size > max(a.shape))


def _extend(name: str, last: Step, others: Step) -> None:
    """Register the functions of one, two and any number of axes."""
    least_rows, least, wins = (_MANY, _MANY, None) if last is others else (_MANY_REAL_ROWS, _MANY_REAL, _has_several)

    @extends(getattr(numpy.fft, name), least_rows, wins)
    def one(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Array:
        is_plain = last is others and n is norm is out is None and type(axis) is int and axis == -1
        # The commonest call takes less time than working through its arguments would.
        if is_plain and type(a) is ndarray and a.ndim == 1 and a.size and a.dtype.char != "e":
            return record_method(name, [a]) if last is _forward else record_method(name, [a]) * (1 / a.size)
        return _transform(a, n if n is None else [n], [axis], norm, last, others) if out is None else NotImplemented

    @extends(getattr(numpy.fft, f"{name}2"), least, wins)
    def two(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Array:
        return _transform(a, s, axes, norm, last, others) if out is None else NotImplemented

    @extends(getattr(numpy.fft, f"{name}n"), least, wins)
    def many(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Array:
        # NumPy warns of sizes without axes.
        every = list(range(a.ndim)) if axes is None and s is None and type(a) is ndarray else axes
        return two(a, s, every, norm, out)


_extend("fft", _forward, _forward)
_extend("ifft", _inverse, _inverse)
_extend("rfft", _forward_of_real, _forward)
_extend("irfft", _inverse_to_real, _inverse)


def _shift(x: Any, axes: Any, sign: int) -> Array:
    if type(x) is not ndarray or x.ndim == 0:
        return NotImplemented
    axes = range(x.ndim) if axes is None else axes if type(axes) in (tuple, list) else [axes]
    if not axes or any(axis_of(axis, x.ndim) is None for axis in axes):
        return NotImplemented
    return _roll(x, tuple(sign * (x.shape[axis] // 2) for axis in axes), tuple(axes))


@composes(numpy.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Array:
    return _shift(x, axes, 1)


@composes(numpy.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Array:
    return _shift(x, axes, -1)
