"""One-sided access to a distributed array."""

import contextlib
import threading
import traceback
from collections.abc import Iterator
from typing import Any

import numpy

from .._native import DistWindow, set_writable
from ._collectives import allreduce
from ._job import abort, agree, job
from ._operands import array, contiguous, room_like
from ._selection import select

# The other ranks may be waiting for something that the one with the exception will now never do.
_SECONDS_TO_FOLLOW_AN_EXCEPTION = 5


class Window:
    """Any rank's elements, reached without that rank's help. `Array.window` makes one.

    An index is as NumPy's, of integers, slices and arrays of integers, and values are broadcast to what it selects. A
    call has taken effect when it returns. An element that is selected several times is changed once for each, in order.
    """

    def __init__(self, native: DistWindow, shape: tuple[int, ...], dtype: Any, is_writable: bool) -> None:
        self._native, self._shape, self._dtype, self._is_writable = native, shape, dtype, is_writable

    def get(self, index: Any) -> Any:
        """Return a copy of the elements."""
        return self._access("get", index, [], True)

    def set(self, index: Any, values: Any, *, fetch: bool = False) -> Any:
        """Assign to the elements. With `fetch`, return what they were."""
        return self._access("set", index, [values], fetch)

    def add(self, index: Any, values: Any, *, fetch: bool = False) -> Any:
        """Add to each element atomically. With `fetch`, return what they were."""
        return self._access("add", index, [values], fetch)

    def min(self, index: Any, values: Any, *, fetch: bool = False) -> Any:
        """Lower each element atomically to its value, if that is less. With `fetch`, return what they were."""
        return self._access("min", index, [values], fetch)

    def max(self, index: Any, values: Any, *, fetch: bool = False) -> Any:
        """Raise each element atomically to its value, if that is greater. With `fetch`, return what they were."""
        return self._access("max", index, [values], fetch)

    def compare_and_swap(self, index: Any, expected: Any, new: Any) -> Any:
        """Atomically set each integer to `new` if it is `expected`, and return what they were."""
        return self._access("compare_and_swap", index, [expected, new], True)

    def _access(self, name: str, index: Any, operands: list[Any], fetch: bool) -> Any:
        if operands and not self._is_writable:
            raise ValueError("the array is read-only on some rank")
        starts, length, shape = select(index, self._shape)
        values = [self._broadcast(name, operand, shape).tobytes() for operand in operands]
        answer = self._native.access(name, starts.tobytes(), length, values, fetch)
        if not fetch:
            return None
        old = numpy.frombuffer(answer, self._dtype)
        return array(old.reshape(shape)) if shape else old[0]

    def _broadcast(self, name: str, operand: Any, shape: tuple[int, ...]) -> Any:
        values = numpy.empty(shape, self._dtype)
        if name == "set":
            values[...] = operand
        else:
            numpy.copyto(values, operand)
        if name in ("min", "max") and self._dtype.kind == "u":
            raise TypeError(f"the atomic {name} takes no {self._dtype}, which some MPI libraries compare as signed")
        if name in ("min", "max") and numpy.isnan(values).any():
            raise ValueError(f"MPI does not define the atomic {name} with NaN")
        return values


@contextlib.contextmanager
def opened(local: Any, shape: tuple[int, ...]) -> Iterator[Window]:
    """Copy the block into a window, and back. Meanwhile it is read-only, since no rank would see a write to it."""
    was_writable = local.flags.writeable
    all_are_writable = bool(allreduce(was_writable, "min"))
    native = job.open_window(contiguous(local))
    at_entry = local.tobytes()
    set_writable(local, False)
    deadline = None
    try:
        yield Window(native, shape, local.dtype, all_are_writable)
    except BaseException as error:
        why = f"only it left a window, with\n{''.join(traceback.format_exception(error))}"
        deadline = threading.Timer(_SECONDS_TO_FOLLOW_AN_EXCEPTION, abort, [why])
        deadline.start()
        raise
    finally:
        try:
            agree("the end of a window")
        finally:
            if deadline:
                deadline.cancel()
            set_writable(local, was_writable)
        if native.close(block := room_like(local)):
            _merge(local, at_entry, block)


def _merge(local: Any, at_entry: bytes, block: Any) -> None:
    """Give `local` what changed in the window, and keep what other views of its memory have changed meanwhile."""
    now, clashes = local.tobytes(), 0
    if now == at_entry:
        local[...] = block
    else:
        # As bytes, a NaN equals itself and the two zeros differ.
        old, mine, theirs = (numpy.frombuffer(each, f"V{local.itemsize}") for each in (at_entry, now, block.tobytes()))
        is_written = mine != old
        clashes = int((is_written & (theirs != old)).sum())
        local[...] = numpy.where(is_written, mine, theirs).view(local.dtype).reshape(local.shape)
    if total := allreduce(clashes):
        error = RuntimeError(
            f"{total} of the array's elements changed both in the window and through another view. They have the "
            "view's values, and this error's `block` has this rank's block as the window left it"
        )
        vars(error)["block"] = block
        raise error
