"""The standard's main functions, where some NumPy from 2.0 on has other parameters or results, or none."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy

import ndfuse

np: Any = ndfuse

FUNCTIONS: dict[str, Any] = {}


def _standard(function: Callable[..., Any]) -> Callable[..., Any]:
    FUNCTIONS[function.__name__] = function
    return function


@_standard
def sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    if descending:
        return np.flip(np.sort(np.flip(x, axis), axis, stable=stable), axis)
    return np.sort(x, axis, stable=stable)


@_standard
def argsort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    if descending:
        # Reversing before and after keeps equal elements in their order.
        backwards = np.flip(np.argsort(np.flip(x, axis), axis, stable=stable), axis)
        return (x.shape[axis] - 1) - backwards
    return np.argsort(x, axis, stable=stable)


@_standard
def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """The result has the type of `x`, whatever those of the bounds."""
    result = x
    if np.isdtype(x.dtype, "integral"):
        limits = numpy.iinfo(x.dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    for limit, bound in ((np.maximum, min), (np.minimum, max)):
        result = result if bound is None else limit(result, bound)
    return result.astype(x.dtype, copy=result is x)


def _rounding(name: str) -> None:
    def round_to_whole(x: Any, /) -> Any:
        return x.copy() if x.dtype.kind in "iu" else getattr(np, name)(x)

    round_to_whole.__name__ = round_to_whole.__qualname__ = name
    _standard(round_to_whole)


def _cumulative(name: str, accumulate: str, initial: int) -> None:
    def cumulative(x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError(f"{name} needs an axis for an array of more than one dimension")
        axis = axis or 0
        result = getattr(np, accumulate)(x, axis=axis, dtype=dtype)
        if not include_initial:
            return result
        shape = list(result.shape)
        shape[axis] = 1
        return np.concatenate([np.full(shape, initial, result.dtype, device=result.device), result], axis=axis)

    cumulative.__name__ = cumulative.__qualname__ = name
    _standard(cumulative)


for _name in ("ceil", "floor", "trunc"):
    _rounding(_name)
_cumulative("cumulative_sum", "cumsum", 0)
_cumulative("cumulative_prod", "cumprod", 1)


@_standard
def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sum(x != 0, axis=axis, keepdims=keepdims, dtype=numpy.intp)


@_standard
def reshape(x: Any, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Any:
    result = np.reshape(x.copy() if copy else x, shape)
    # A view has its source's owner, whereas a copy owns its memory or has a new owner.
    if copy is False and x.size > 1 and result.base is not (x if x.base is None else x.base) and result.base is not x:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return result


@_standard
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    moved = np.moveaxis(x, axis, 0)
    return tuple(moved[at, ...] for at in range(len(moved)))


@_standard
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Any, ...]:
    return tuple(np.meshgrid(*arrays, indexing=indexing))


@_standard
def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> Any:
    return np.take_along_axis(x, indices, axis)


@_standard
def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> Any:
    is_unsigned = getattr(repeats, "dtype", None) == numpy.uint64
    return np.repeat(x, repeats.astype(numpy.intp) if is_unsigned else repeats, axis)


@_standard
def finfo(type: Any, /) -> Any:
    limits = numpy.finfo(type.dtype if _is_array(type) else type)
    numbers = {name: float(getattr(limits, name)) for name in ("eps", "max", "min", "smallest_normal")}
    return SimpleNamespace(bits=limits.bits, dtype=limits.dtype, **numbers)


@_standard
def iinfo(type: Any, /) -> Any:
    return numpy.iinfo(type.dtype if _is_array(type) else type)


def _is_array(value: Any) -> bool:
    return isinstance(value, (np.ndarray, numpy.generic))
