"""Which elements of a 1-D or 2-D array an index selects, as runs of neighbours in C order."""

from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

_KINDS = "a window takes integers, slices, `...` and arrays of integers as indices"


class Selection(NamedTuple):
    starts: NDArray[numpy.int64]
    length: int
    shape: tuple[int, ...]


def select(key: Any, shape: tuple[int, ...]) -> Selection:
    parts = _one_for_each_axis(key, len(shape))
    width, last = shape[-1], parts[-1]
    rows = _indices(parts[0], shape[0], 0) if len(shape) == 2 else numpy.zeros((), numpy.int64)
    if isinstance(last, slice) and (run := range(width)[last]).step == 1:
        return Selection(numpy.ravel(rows * width + run.start), len(run), (*rows.shape, len(run)))
    columns = _indices(last, width, len(shape) - 1)
    if any(isinstance(part, slice) for part in parts):
        rows = rows.reshape(rows.shape + (1,) * columns.ndim)
    try:
        starts = rows * width + columns
    except ValueError:
        raise IndexError(f"index arrays of shapes {rows.shape} and {columns.shape} cannot be broadcast") from None
    return Selection(numpy.ravel(starts), 1, starts.shape)


def _one_for_each_axis(key: Any, axes: int) -> list[Any]:
    parts = list(key) if isinstance(key, tuple) else [key]
    gap = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    del parts[gap : gap + 1]
    if len(parts) > axes:
        raise IndexError(f"too many indices for array: array is {axes}-dimensional, but {len(parts)} were indexed")
    parts[gap:gap] = [slice(None)] * (axes - len(parts))
    return parts


def _indices(part: Any, extent: int, axis: int) -> NDArray[numpy.int64]:
    if isinstance(part, slice):
        return numpy.arange(*part.indices(extent), dtype=numpy.int64)
    given = numpy.asarray(part)
    if given.size == 0 and given.dtype.kind != "b":
        return numpy.zeros(given.shape, numpy.int64)
    if given.dtype.kind not in "iu":
        raise IndexError(_KINDS)
    for index in int(given.min()), int(given.max()):
        if not -extent <= index < extent:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    indices = given.astype(numpy.int64)
    return numpy.where(indices < 0, indices + extent, indices)
