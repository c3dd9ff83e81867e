"""`pad`."""

from typing import Any

import numpy

from ..._native import layout_flags, ndarray
from .._registry import composes
from .common import WHOLE, empty_like, is_integer, is_real

# How many fewer than its own elements each mode can add to a side of an axis in one copy.
_SHORTFALL = {"wrap": 0, "symmetric": 0, "reflect": 1}


def _pairs(given: Any, ndim: int) -> list[Any] | None:
    """Return what goes before and after each axis, from a value, a pair or a pair for each."""
    if type(given) not in (tuple, list):
        return [(given, given)] * ndim
    rows = given if given and all(type(row) in (tuple, list) for row in given) else [given]
    if len(rows) not in (1, ndim) or len({len(row) for row in rows}) > 1 or len(rows[0]) not in (1, 2):
        return None
    return [(row[0], row[-1]) for row in rows] * (1 if len(rows) == ndim else ndim)


def _widths(given: Any, ndim: int) -> list[tuple[int, int]] | None:
    if type(given) is int and given >= 0:
        return [(given, given)] * ndim
    pairs = _pairs(given, ndim)
    if pairs is None or not all(is_integer(width) and width >= 0 for pair in pairs for width in pair):
        return None
    return [(int(before), int(after)) for before, after in pairs]


def _sources(mode: str, start: int, stop: int, before: int, after: int) -> tuple[slice, slice]:
    """Return the slices of a padded axis that fill its two margins. The array lies from `start` to `stop`."""
    if mode == "edge":
        return slice(start, start + 1), slice(stop - 1, stop)
    if mode == "wrap":
        return slice(stop - before, stop), slice(start, start + after)
    skip = _SHORTFALL[mode]
    end = stop - 1 - skip - after
    return slice(start + skip + before - 1, start + skip - 1, -1), slice(stop - 1 - skip, end if end >= 0 else None, -1)


@composes(numpy.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if type(array) is not ndarray or type(mode) is not str or not (array.ndim and array.size):
        return NotImplemented
    shape, widths, constants = array.shape, _widths(pad_width, array.ndim), None
    if widths is None:
        return NotImplemented
    if mode == "constant" and not options:
        constants, is_plain = [(0, 0)] * len(shape), True
    elif mode == "constant":
        constants = _pairs(options.pop("constant_values", 0), len(shape))
        is_plain = constants is not None and all(_fits(value, array.dtype) for pair in constants for value in pair)
    elif mode in _SHORTFALL:
        is_plain = all(max(pair) <= extent - _SHORTFALL[mode] for pair, extent in zip(widths, shape, strict=True))
    else:
        is_plain = mode == "edge"
    if options or not is_plain:
        return NotImplemented

    inside = [slice(before, before + extent) for (before, _), extent in zip(widths, shape, strict=True)]
    in_c_order, in_fortran_order, _ = layout_flags(array)
    padded = empty_like(
        array,
        order="F" if in_fortran_order and not in_c_order else "C",
        shape=[own.stop + after for own, (_, after) in zip(inside, widths, strict=True)],
    )
    if constants is None:
        padded[tuple(inside)] = array
    for axis, (own, (before, after)) in enumerate(zip(inside, widths, strict=True)):
        # The margins of earlier axes are already filled, and so give the corners.
        head, tail = (WHOLE,) * axis, inside[axis + 1 :]
        if constants is None:
            fills: Any = [
                padded[(*head, source, *tail)] for source in _sources(mode, own.start, own.stop, before, after)
            ]
        else:
            fills = constants[axis]
        if before:
            padded[(*head, slice(before), *tail)] = fills[0]
        if after:
            padded[(*head, slice(own.stop, None), *tail)] = fills[1]
    if constants is not None:
        # Last, since the small writes above would make it run at once.
        padded[tuple(inside)] = array
    return padded


def _fits(value: Any, dtype: Any) -> bool:
    """Whether NumPy stores this as it would a Python number, though it makes an array of it first."""
    if type(value) is bool or (type(value) is int and 0 <= value < 128):
        return True
    if dtype.kind in "iu":
        return is_integer(value) and numpy.iinfo(dtype).min <= value <= min(numpy.iinfo(dtype).max, 2**53)
    return is_real(value) and (type(value) is not int or abs(value) <= 2**53)
