"""Large sorts on `cpu`: NumPy's own routine, on parts that threads share.

A vector is partitioned at its middle, and each half is sorted by half of the threads. A stack is shared out by rows.
"""

import contextlib
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import export, threads_in_use
from ..common import isnan
from .routing import Array
from .threads import helper_threads

_signbit = stand_in(numpy.signbit)
# The elements that repay starting a thread, and the partition that gives it its part.
SHARE = 1 << 17


def is_wide(a: Array) -> bool:
    """Say whether NumPy's sort is vectorised for this type on every processor that has such a sort."""
    return bool(a.dtype.kind in "iuf" and a.dtype.itemsize >= 4)


def is_negative_zero(a: Array) -> Array:
    return (a == 0) & _signbit(a)


def gains(a: Array) -> bool:
    """Say whether threads are faster and give NumPy's bits. NaNs, and zeros of both signs, have no one order."""
    if not is_wide(a) or a.size < 2 * SHARE or threads_in_use() < 2:
        return False
    return a.dtype.kind != "f" or not (isnan(a) | is_negative_zero(a)).any()


def sorted_copy(a: Array, axis: int) -> Array:
    """Return `NotImplemented` if Python can start no thread, as at its exit."""
    result, threads = a.copy("K"), min(threads_in_use(), a.size // SHARE)
    with contextlib.suppress(RuntimeError):
        with helper_threads(threads - 1) as helpers:
            _sort(export(result).swapaxes(axis, -1), threads, helpers)
        return result
    return NotImplemented


def _sort(part: Any, threads: int, helpers: Any) -> None:
    while part.ndim > 1 and len(part) == 1:
        part = part[0]
    if threads < 2:
        part.sort()
        return
    cut = max(len(part) * (threads // 2) // threads, 1)
    if part.ndim == 1:
        part.partition(cut)
    first = helpers.submit(_sort, part[:cut], threads // 2, helpers)
    _sort(part[cut:], threads - threads // 2, helpers)
    first.result()
