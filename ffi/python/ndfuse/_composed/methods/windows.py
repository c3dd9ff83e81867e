"""Convolution and correlation, as one sum over a view of sliding windows, so that a device's arrays stay on it.

On the host, NumPy's dot products are the faster.
"""

from typing import Any

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from ..._functions import stand_in
from ..._native import beside, ndarray
from ..common import SILENT
from .routing import Array, off_host

_isfinite, _pad, _windows = stand_in(numpy.isfinite), stand_in(numpy.pad), stand_in(sliding_window_view)
# Up to this many weights, the sum is written out as an elementwise formula.
_MOST_UNROLLED = 12


def _vectors(a: Any, v: Any, mode: Any) -> tuple[Array, Array] | None:
    """Return both as vectors of their common type, if the call is one for this module."""
    a, v = (a, beside(a, v)) if type(a) is ndarray else (beside(v, a), v)
    if a is None or v is None or type(mode) is not str or mode not in ("full", "same", "valid"):
        return None
    dtype = numpy.promote_types(a.dtype, v.dtype)
    if a.ndim != 1 or v.ndim != 1 or a.size == 0 or v.size == 0 or dtype.char in "?e":
        return None
    return a.astype(dtype, copy=False), v.astype(dtype, copy=False)


def _slide(long: Array, short: Array, mode: str) -> Array:
    """Return the sum of the products at each place of the short vector along the long one."""
    width = short.size
    before, after = {"full": (width - 1, width - 1), "same": (width // 2, (width - 1) // 2), "valid": (0, 0)}[mode]
    # An infinite weight would make NaN of the padding, where NumPy has no term.
    if before and not _isfinite(short).all():
        return NotImplemented
    windows = _windows(_pad(long, (before, after)) if before else long, width)
    if width > _MOST_UNROLLED:
        return (windows * short).sum(-1, dtype=long.dtype)
    return sum(windows[:, at] * short[at : at + 1] for at in range(width))


@off_host(numpy.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    if (vectors := _vectors(a, v, mode)) is None:
        return NotImplemented
    long, short = vectors if vectors[0].size >= vectors[1].size else vectors[::-1]
    return SILENT.copy().run(_slide, long, short[::-1], mode)


@off_host(numpy.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    if (vectors := _vectors(a, v, mode)) is None:
        return NotImplemented
    a, v = vectors[0], vectors[1].conj()
    if a.size >= v.size:
        return SILENT.copy().run(_slide, a, v, mode)
    backwards = SILENT.copy().run(_slide, v, a, mode)
    return backwards if backwards is NotImplemented else backwards[::-1].copy()
