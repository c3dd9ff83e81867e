"""Arrays as messages need them: ours, and contiguous."""

from typing import Any

import numpy

from .._functions import stand_in
from .._native import ndarray

array = stand_in(numpy.array)
empty = stand_in(numpy.empty)
empty_like = stand_in(numpy.empty_like)


def ours(value: Any) -> Any:
    """Return one of ndfuse's arrays as it is, and a copy of anything else."""
    made = value if type(value) is ndarray else array(value)
    if type(made) is not ndarray:
        raise TypeError(f"ndfuse.dist takes arrays of bool and numbers, not of {made.dtype}")
    return made


def contiguous(value: Any) -> Any:
    return value if value.flags.c_contiguous else value.copy(order="C")


def room_like(model: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Return an array to receive into, with the model's type and device."""
    return empty_like(model, shape=shape, order="C")


def described(value: Any) -> str:
    return f"{value.dtype.name}{list(value.shape)}"
