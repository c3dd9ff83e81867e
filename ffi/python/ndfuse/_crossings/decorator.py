"""`ndfuse.compile_loops`, for functions that nothing else gives crossings."""

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from .._native import running_code
from .linking import has_crossings, nested, original_of
from .loading import module_with, with_crossings

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compile_loops(function: _Function, /) -> _Function:
    """Have the function's hot loops compiled, as they are under `python -m ndfuse`. It returns the same function.

    Decorate the functions that those loops call too, so that they can be inlined. Its source file must exist.
    """
    if type(function) is not FunctionType:
        raise TypeError(
            f"compile_loops takes a Python function, not {type(function).__name__}: put it next to the `def`"
        )
    code = running_code(function)
    if code is None or has_crossings(code):
        return function
    module = module_with(code, function.__globals__)
    rewritten = module and with_crossings(module, function.__globals__)
    twins = [one for one in nested(rewritten) if original_of(one) == code] if rewritten else []
    if twins:
        function.__code__ = twins[0]
    else:
        warnings.warn(
            f"the source of {function.__qualname__} cannot be found, so its loops stay Python's", RuntimeWarning, 2
        )
    return function
