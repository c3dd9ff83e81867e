"""The function that stands for each of NumPy's: native if there is one, and otherwise a fallback."""

import sys
from collections.abc import Callable
from typing import Any

import numpy

from ._native import Function, fallback_function, functions

# These read, write, print or inspect arrays. That is no arithmetic, so it is not counted as a fallback.
_CONVERSIONS = """
    array2string array_repr array_str asarray_chkfinite can_cast common_type from_dlpack frombuffer fromfile fromiter
    genfromtxt iscomplexobj isfortran isrealobj isscalar iterable load loadtxt may_share_memory min_scalar_type require
    result_type save savetxt savez savez_compressed shares_memory
"""
_CONVERTING_MODULES = ("numpy.testing", "numpy.lib.format", "numpy.ctypeslib")
# By how many of their first arguments they only read: these neither write those nor return views of them.
_READERS = {
    1: """array2string array_repr array_str histogram histogramdd median nanmedian nanpercentile nanquantile percentile
        quantile roots unique __format__ __repr__ __str__ item tolist""",
    2: """allclose array_equal convolve corrcoef correlate cov digitize histogram2d isclose isin polyfit polyval
        savetxt searchsorted cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_rank pinv qr slogdet solve
        svd""",
    3: "interp",
}
_READ_ARGUMENTS = {name: count for count, names in _READERS.items() for name in names.split()}


def stand_in(target: Callable[..., Any]) -> Function:
    """Return the one function that stands for this one of NumPy's."""
    if target not in functions:
        functions.setdefault(target, fall_back_to(target))
    return functions[target]


def fall_back_to(target: Callable[..., Any]) -> Function:
    """Return a new function that runs `target` in NumPy."""
    if (getattr(target, "__module__", None) or "").startswith(_CONVERTING_MODULES):
        return fallback_function(target, "converts")
    return fallback_function(target, "shuffles" if getattr(target, "__name__", "") == "shuffle" else "computes")


def read_arguments(target: Any) -> int:
    """Return how many of a NumPy function's first arguments may be replaced by copies."""
    name = getattr(target, "__name__", "")
    if isinstance(target, numpy.ufunc):
        return target.nin
    if getattr(target, "__module__", None) == "numpy.fft":
        return 1
    is_known = any(getattr(owner, name, None) is target for owner in (numpy, numpy.linalg, numpy.ndarray))
    return _READ_ARGUMENTS.get(name, 0) if is_known else 0


def _reduce(function: Function) -> tuple[Any, ...] | str:
    target = function.__wrapped__
    name, module = getattr(target, "__name__", ""), getattr(target, "__module__", "")
    # A clock that the runner has replaced is pickled by name, as the original was.
    if getattr(sys.modules.get(module), name, None) is function:
        return name
    return stand_in, (target,)


def _equal(function: Function, other: object) -> bool:
    """Equal NumPy's function, which is what `__array_ufunc__` and `__array_function__` methods are given."""
    return function.__wrapped__ == (other.__wrapped__ if type(other) is Function else other)


def _hash(function: Function) -> int:
    return hash(function.__wrapped__)


def install() -> None:
    for name, method in {"__reduce__": _reduce, "__eq__": _equal, "__hash__": _hash}.items():
        setattr(Function, name, method)
    for name in _CONVERSIONS.split():
        target = getattr(numpy, name)
        functions[target] = fallback_function(target, "converts")
