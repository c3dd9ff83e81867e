"""Collectives on values that each rank has whole."""

import json
from typing import Any, Literal, TypeAlias

import numpy

from .._functions import stand_in
from ._job import agree, checked_root, job, rank, size
from ._operands import described, empty, ours, room_like

Reduction: TypeAlias = Literal["sum", "prod", "min", "max"]

_UFUNCS = {"sum": numpy.add, "prod": numpy.multiply, "min": numpy.minimum, "max": numpy.maximum}
_WIDENED = {"b": numpy.int64, "i": numpy.int64, "u": numpy.uint64}


def barrier() -> None:
    """Wait until every rank has called this. Work that is only recorded stays so."""
    agree("barrier()")


def allreduce(value: Any, op: Reduction = "sum") -> Any:
    """Combine the ranks' arrays or numbers, element by element, and give each rank the result. Collective.

    Types and NaN are as in `numpy.sum`, `prod`, `min` and `max` down a stack of the ranks' values.
    """
    if op not in _UFUNCS:
        raise ValueError(f"op must be 'sum', 'prod', 'min' or 'max', not {op!r}")
    mine = ours(value)
    agree(f"allreduce({described(mine)}, {op!r})")
    dtype = _WIDENED.get(mine.dtype.kind, mine.dtype) if op in ("sum", "prod") else mine.dtype
    # As in NumPy, float16 is rounded only at the end.
    result = mine.astype(numpy.float32 if dtype == numpy.float16 else dtype, order="C")
    if op == "sum":
        job.sum(result)
    else:
        # MPI's own minimum and maximum may drop a NaN, and know neither bool nor complex numbers.
        _reduce_to_first(result, stand_in(_UFUNCS[op]))
        job.bcast(result, 0)
    return _scalar_if_no_axes(result.astype(dtype, copy=False))


def _reduce_to_first(partial: Any, combine: Any) -> None:
    """Combine neighbouring ranks, then neighbouring pairs, and so on."""
    distance = 1
    while distance < size:
        if rank & distance:
            return job.exchange([(rank - distance, partial)], [])
        if rank + distance < size:
            theirs = room_like(partial)
            job.exchange([], [(rank + distance, theirs)])
            combine(partial, theirs, out=partial)
        distance *= 2


def bcast(value: Any = None, root: int = 0) -> Any:
    """Give each rank a copy of the root's array or number. The other ranks' values are ignored. Collective."""
    mine, dtype, shape = from_root("bcast", value, root)
    result = mine.copy(order="C") if rank == root else empty(shape, dtype)
    job.bcast(result, root)
    return _scalar_if_no_axes(result)


def from_root(name: str, value: Any, root: int) -> tuple[Any, str, tuple[int, ...]]:
    """Begin a collective on the root's value: return it as an array there, with its type and shape everywhere."""
    mine: Any = ours(value) if rank == checked_root(root) else None
    agree(f"{name}(root={root})")
    dtype, shape = json.loads(job.bcast_text(json.dumps([mine.dtype.name, mine.shape]) if rank == root else "", root))
    return mine, dtype, tuple(shape)


def _scalar_if_no_axes(result: Any) -> Any:
    return result if result.ndim else result[()]
