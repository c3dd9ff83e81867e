"""Arrays of which every rank has a whole copy."""

from typing import Any

import numpy

from .._functions import stand_in
from ._collectives import Reduction, allreduce, bcast
from ._operands import described, ours


class Replicated:
    """An array that starts on every rank as a copy of the root's `value`. Collective.

    A rank may change its own copy. `allreduce` and `bcast` make the copies equal again, in place.
    """

    def __init__(self, value: Any = None, root: int = 0) -> None:
        self._local = ours(bcast(value, root))

    @property
    def local(self) -> Any:
        """This rank's copy, an ordinary array. Assigning to it changes its elements."""
        return self._local

    @local.setter
    def local(self, values: Any) -> None:
        if values is not self._local:
            self._local[...] = values

    def allreduce(self, op: Reduction = "sum") -> None:
        """Replace each copy with the sum, product, minimum or maximum of all. Collective."""
        stand_in(numpy.copyto)(self._local, allreduce(self._local, op))

    def bcast(self, root: int = 0) -> None:
        """Replace each copy with the root's. Collective."""
        self._local[...] = bcast(self._local, root)

    def __repr__(self) -> str:
        return f"<ndfuse.dist.Replicated {described(self._local)}>"
