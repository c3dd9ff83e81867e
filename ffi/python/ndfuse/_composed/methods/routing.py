"""Chooses between a device's extension method and NumPy's own tuned routine, which on `cpu` is often the faster."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy

from ..._functions import stand_in
from ..._native import compose, fallback_function, ndarray
from ..common import empty_like

Array = Any
_Recording = TypeVar("_Recording", bound=Callable[..., Any])


def extends(
    target: Any, least_size: int = sys.maxsize, wins_on_cpu: Callable[..., bool] | None = None
) -> Callable[[_Recording], _Recording]:
    """Make the decorated function the form of this function or array method that records an extension method.

    It takes the calls on other devices than `cpu`. There it takes those with an array of `least_size` elements, unless
    `wins_on_cpu` is false of them.
    """
    library = fallback_function(target, "library")

    def register(recording: _Recording) -> _Recording:
        def route(*arguments: Any, **keywords: Any) -> Any:
            for argument in arguments:
                if type(argument) is ndarray and argument.device != "cpu":
                    return recording(*arguments, **keywords)
            if type(arguments[0]) is ndarray and (wins_on_cpu is None or wins_on_cpu(*arguments, **keywords)):
                result = recording(*arguments, **keywords)
                if result is not NotImplemented:
                    return result
            return library(*arguments, **keywords)

        compose(_ours(target), route, least_size, is_library=True)
        return recording

    return register


def off_host(
    target: Any, least_size: int = sys.maxsize, wins_on_cpu: Callable[..., bool] | None = None
) -> Callable[[_Recording], _Recording]:
    """Make the decorated function the form of this function or array method for arrays outside the host's memory.

    It also takes the calls on `cpu` with an array of `least_size` elements, if `wins_on_cpu` is true of them.
    """

    def register(recording: _Recording) -> _Recording:
        def route(*arguments: Any, **keywords: Any) -> Any:
            for argument in arguments[:2]:
                if type(argument) is ndarray and argument.device not in ("cpu", "ndarray"):
                    return recording(*arguments, **keywords)
            is_on_cpu = arguments and type(arguments[0]) is ndarray and arguments[0].device == "cpu"
            wins = wins_on_cpu and is_on_cpu and wins_on_cpu(*arguments, **keywords)
            return recording(*arguments, **keywords) if wins else NotImplemented

        compose(_ours(target), route, least_size)
        return recording

    return register


def _ours(target: Any) -> Any:
    is_method = getattr(target, "__objclass__", None) is numpy.ndarray
    return vars(ndarray)[target.__name__] if is_method else stand_in(target)


def laid_like(model: Array, result: Array) -> Array:
    """Return the result with its axes in memory as the model's are."""
    laid = empty_like(model, result.dtype, shape=result.shape)
    if laid.strides == result.strides:
        return result
    laid[...] = result
    return laid
