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
