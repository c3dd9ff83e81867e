"""Arrays whose rows are divided among the ranks."""

import contextlib
import copy
import importlib
import itertools
import json
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy

from .._functions import stand_in
from ._collectives import from_root
from ._job import agree, checked_root, job, rank, size
from ._operands import contiguous, described, empty, ours, room_like
from ._window import Window, opened


class Array:
    """A 1-D or 2-D array, of which each rank has a block of rows: those of rank 0, then those of rank 1, and so on.

    `Array(local)` joins the ranks' blocks, which may have any numbers of rows. It is collective. One of ndfuse's arrays
    becomes `local` itself; anything else is copied.
    """

    def __init__(self, local: Any) -> None:
        local = ours(local)
        agree("Array()")
        blocks = [json.loads(text) for text in job.allgather_text(json.dumps([local.dtype.name, *local.shape]))]
        for number, (dtype, *shape) in enumerate(blocks):
            _check_axes(shape)
            if [dtype, *shape[1:]] != [blocks[0][0], *blocks[0][2:]]:
                first = f"{blocks[0][0]}{blocks[0][1:]}"
                raise ValueError(f"blocks may differ only in rows: rank 0 has {first}, rank {number} {dtype}{shape}")
        self._local = local
        self._bounds = (0, *itertools.accumulate(block[1] for block in blocks))
        self._is_in_window = False

    @property
    def local(self) -> Any:
        """This rank's block, an ordinary array. Assigning to it changes its elements."""
        if self._is_in_window:
            raise RuntimeError("the array is in a window: use the window's get and set until its block ends")
        if self._local.shape[:1] != (len(self.rows),):
            raise ValueError(f"the block was resized to {self._local.shape}, but must keep its {len(self.rows)} rows")
        return self._local

    @local.setter
    def local(self, values: Any) -> None:
        if values is not self.local:
            self.local[...] = values

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array."""
        return (self._bounds[-1], *self._local.shape[1:])

    @property
    def dtype(self) -> Any:
        return self._local.dtype

    @property
    def bounds(self) -> tuple[int, ...]:
        """Rank `r` has the rows from `bounds[r]` up to `bounds[r + 1]`."""
        return self._bounds

    @property
    def rows(self) -> range:
        """Which rows of the whole array this rank has."""
        return range(self._bounds[rank], self._bounds[rank + 1])

    def apply(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "Array":
        """Return the array whose blocks are `function(local, *arguments, **keywords)`, with as many rows.

        Each distributed array among the arguments stands for its block. No message is sent, so calls fuse.
        """

        def block(value: Any) -> Any:
            if isinstance(value, Array) and value.bounds != self.bounds:
                raise ValueError(f"the arrays are divided differently: at rows {self.bounds} and {value.bounds}")
            return value.local if isinstance(value, Array) else value

        local = ours(function(self.local, *map(block, arguments), **{k: block(v) for k, v in keywords.items()}))
        _check_axes(local.shape)
        if len(local) != len(self.rows):
            raise ValueError(f"the function made {len(local)} rows of a block of {len(self.rows)}")
        result = copy.copy(self)
        result._local = local
        return result

    def gather(self, root: int | None = None) -> Any:
        """Return the whole array on every rank, or only on `root`, and then `None` on the others. Collective."""
        mine = contiguous(self.local)
        agree(f"gather({self._described()}, root={root if root is None else checked_root(root)})")
        whole = room_like(mine, self.shape) if root in (None, rank) else None
        if root is None:
            row_bytes = mine.itemsize * (self.shape[1] if mine.ndim == 2 else 1)
            job.allgather(mine, [(stop - start) * row_bytes for start, stop in itertools.pairwise(self.bounds)], whole)
        else:
            job.exchange([(root, mine)], _blocks(whole, self.bounds) if rank == root else [])
        return whole

    @contextlib.contextmanager
    def window(self) -> Iterator[Window]:
        """Within a `with` block, let each rank reach any element by itself. Entering and leaving are collective.

        `local` cannot be used in the block. Afterwards it has what all ranks did there.
        """
        local = self.local
        agree(f"window({self._described()})")
        self._is_in_window = True
        try:
            with opened(local, self.shape) as window:
                yield window
        finally:
            self._is_in_window = False

    def _described(self) -> str:
        divided = self.bounds if size <= 8 else f"#{hash(self.bounds):x}"
        return f"{described(self)} divided at {divided}"

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self.local.__arrow_c_array__(requested_schema)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a distributed array is not whole on any rank: use its `local` or its `gather()`")

    def __repr__(self) -> str:
        return f"<ndfuse.dist.Array {described(self)}, with rows {self.rows.start}:{self.rows.stop} on rank {rank}>"


def _check_axes(shape: Sequence[int]) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"a distributed array has 1 or 2 axes, not {len(shape)}")


def _divide(shape: Sequence[int]) -> tuple[list[int], tuple[int, ...]]:
    """Return the bounds that `numpy.array_split` would choose, and the shape of this rank's block."""
    _check_axes(shape)
    if min(shape) < 0:
        raise ValueError("negative dimensions are not allowed")
    each, extra = divmod(shape[0], size)
    bounds = [number * each + min(number, extra) for number in range(size + 1)]
    return bounds, (bounds[rank + 1] - bounds[rank], *shape[1:])


def _blocks(whole: Any, bounds: Sequence[int]) -> list[tuple[int, Any]]:
    return [(number, whole[start:stop]) for number, (start, stop) in enumerate(itertools.pairwise(bounds))]


def full(shape: int | Sequence[int], fill_value: Any, dtype: Any = None) -> Array:
    """Make an evenly divided array of one value, or of one row. Collective."""
    extents = [operator.index(extent) for extent in (shape if isinstance(shape, Sequence) else [shape])]
    block = _divide(extents)[1]
    agree(f"a new array of shape {extents}")
    return Array(stand_in(numpy.full)(block, fill_value, dtype))


def zeros(shape: int | Sequence[int], dtype: Any = float) -> Array:
    """Make an evenly divided array of zeros. Collective."""
    return full(shape, 0, numpy.dtype(dtype))


def scatter(whole: Any = None, root: int = 0) -> Array:
    """Divide the root's array evenly. The other ranks' values are ignored. Collective."""
    whole, dtype, shape = from_root("scatter", whole, root)
    bounds, block = _divide(shape)
    local = empty(block, dtype)
    job.exchange(_blocks(contiguous(whole), bounds) if rank == root else [], [(root, local)])
    return Array(local)


def from_arrow(local: Any) -> Array:
    """Join the ranks' Arrow arrays, as `ndfuse.interop.from_arrow` gives it. Collective."""
    return Array(importlib.import_module("ndfuse.interop").from_arrow(local))
