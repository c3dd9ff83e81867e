"""Decorators that make a Python function the native form of one of NumPy's.

A composition has the parameters of NumPy's function. It returns `NotImplemented`, before it has changed anything, for
any call on which it might differ, and NumPy then takes that call.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from .._functions import stand_in
from .._native import compose, ndarray

_Composition = TypeVar("_Composition", bound=Callable[..., Any])


def _composing(function: Any) -> Callable[[_Composition], _Composition]:
    def register(composition: _Composition) -> _Composition:
        compose(function, composition)
        return composition

    return register


def composes(target: Callable[..., Any]) -> Callable[[_Composition], _Composition]:
    """Make the decorated function the native form of this one of NumPy's."""
    return _composing(stand_in(target))


def composes_method(name: str) -> Callable[[_Composition], _Composition]:
    """Make the decorated function the native form of this method of arrays."""
    return _composing(vars(ndarray)[name])
