"""What the compositions share."""

import contextvars
from collections.abc import Callable
from typing import Any

import numpy

from .._functions import stand_in
from ._registry import composes

NUMBERS = (int, float, bool, complex)
WHOLE = slice(None)

arange = stand_in(numpy.arange)
concatenate = stand_in(numpy.concatenate)
empty_like = stand_in(numpy.empty_like)
isnan = stand_in(numpy.isnan)
sqrt = stand_in(numpy.sqrt)
where = stand_in(numpy.where)

# `SILENT.copy().run(work)` ignores floating-point errors, at a tenth of the cost of `errstate`.
SILENT = contextvars.Context()
SILENT.run(numpy.seterr, all="ignore")


def composes_if_present(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As `composes`, for a function that older versions of NumPy lack."""
    return composes(getattr(numpy, name)) if hasattr(numpy, name) else lambda composition: composition


def is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, numpy.integer)


def axis_of(axis: Any, ndim: int) -> int | None:
    """Return an axis counted from the first, or `None` if it is not one."""
    return int(axis) % ndim if (type(axis) is int or is_integer(axis)) and -ndim <= axis < ndim else None


def axes_of(axes: Any, ndim: int) -> tuple[int, ...] | None:
    """Return an axis, a tuple of them or all of them counted from the first, or `None` if any is wrong or repeated."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (axes % ndim,) if -ndim <= axes < ndim else None
    counted: Any = tuple([axis_of(axis, ndim) for axis in (axes if type(axes) is tuple else (axes,))])
    return None if None in counted or len(set(counted)) < len(counted) else counted


def along(vector: Any, axis: int, ndim: int) -> Any:
    """View a vector so that it broadcasts along one of `ndim` axes."""
    return vector if ndim == 1 else vector.reshape((1,) * axis + (-1,) + (1,) * (ndim - axis - 1))
