"""SciPy's commonest special functions on large arrays. Threads share SciPy's own loops, so the bits are SciPy's."""

import contextlib
import functools
import sys
from typing import Any

import numpy

from ..._native import compose, export, fallback_function, ndarray, threads_in_use
from ..common import empty_like
from .routing import Array
from .threads import helper_threads

# Each takes one real argument, keeps no state, and gives no warning but by `scipy.special.errstate`.
_NAMES = "erf erfc erfcx erfinv erfcinv expit logit log_expit gamma gammaln psi ndtr ndtri log_ndtr i0 i1 j0 j1"
# The elements that repay starting a thread.
_SHARE = 1 << 15


def is_shared(ufunc: numpy.ufunc) -> bool:
    name, module = ufunc.__name__, sys.modules.get("scipy.special")
    return name in _NAMES.split() and getattr(module, name, None) is ufunc


@functools.cache
def shared_form(ufunc: numpy.ufunc) -> Any:
    function = fallback_function(ufunc, "library")
    compose(function, functools.partial(_in_parts, ufunc), 2 * _SHARE, is_library=True)
    return function


def _in_parts(ufunc: numpy.ufunc, x: Any = None, /, *rest: Any, **keywords: Any) -> Array:
    if rest or keywords or type(x) is not ndarray or x.device != "cpu" or x.dtype.char not in "fd":
        return NotImplemented
    threads = min(threads_in_use(), x.size // _SHARE)
    # Another thread would not see this one's error state.
    reports = any(how != "ignore" for kind, how in sys.modules["scipy.special"].geterr().items() if kind != "memory")
    if threads < 2 or reports or not x.flags.c_contiguous:
        return NotImplemented
    result = empty_like(x)
    first, *others = zip(*(numpy.array_split(export(each).reshape(-1), threads) for each in (x, result)), strict=True)
    with contextlib.suppress(RuntimeError):
        with helper_threads(threads - 1) as helpers:
            parts = [helpers.submit(ufunc, *pair) for pair in others]
            ufunc(*first)
            for part in parts:
                part.result()
        return result
    return NotImplemented
