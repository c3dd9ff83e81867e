"""Arrays that several processes map."""

import dataclasses
from typing import Any

import numpy

from .._native import open_memory, share_memory


@dataclasses.dataclass(frozen=True)
class SharedHandle:
    """What `ndfuse.open_shared` needs to map an array. It can be pickled."""

    place: tuple[int, int, int] | None = dataclasses.field(repr=False)
    gpu: str | None = dataclasses.field(repr=False)
    offset: int = dataclasses.field(repr=False)
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] = dataclasses.field(repr=False)
    writable: bool
    # In the process that made it, a handle keeps the memory.
    _array: Any = dataclasses.field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedHandle, (self.place, self.gpu, self.offset, self.dtype, self.shape, self.strides, self.writable)


def share(array: Any) -> SharedHandle:
    layout = array.dtype.name, array.shape, array.strides, array.flags.writeable
    return SharedHandle(*share_memory(array), *layout, array[...])


def open_shared(handle: SharedHandle, /) -> Any:
    """Return an array on the memory of the one whose `share()` gave this handle, in this process or another.

    That process must still hold the array or the handle. From then on, the memory lasts while either side holds it.
    """
    if not isinstance(handle, SharedHandle):
        raise TypeError(f"open_shared needs the result of an array's share(), not {type(handle).__name__}")
    layout = numpy.dtype(handle.dtype), handle.shape, handle.strides, handle.writable
    return open_memory(handle.place, handle.gpu, handle.offset, *layout)
