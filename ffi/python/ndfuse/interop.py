"""Arrays on other libraries' memory, and ours in their hands, with no copy.

A write on either side is seen by the other in program order, and the memory lasts while either holds it. For DLPack
use `ndfuse.from_dlpack`, and for the CUDA array interface `ndfuse.asarray`.
"""

import dataclasses as _dataclasses
import operator as _operator
from collections.abc import Sequence as _Sequence
from typing import Any
from typing import TypeVar as _TypeVar

import numpy as _numpy

from . import _native
from ._functions import stand_in as _stand_in
from ._sharing.processes import SharedHandle

__all__ = [
    "Pointer",
    "SharedHandle",
    "from_arrow",
    "from_pointer",
    "from_pyopencl",
    "opencl_queue",
    "share",
    "to_device",
    "to_pointer",
    "to_pyopencl",
]

_Array = _TypeVar("_Array")


def from_arrow(column: Any, /, *, copy: bool | None = None) -> Any:
    """Return a read-only array on the values of an Arrow array or chunked array, which must have no nulls.

    Lists of fixed size become axes. Bools, and several chunks, need a copy: `copy=False` makes that an error, and
    `copy=True` always makes one. A copy is writable, and operations on it fuse.
    """
    if hasattr(column, "__arrow_c_array__"):
        chunks = [_native.from_arrow_array(*column.__arrow_c_array__())]
    elif hasattr(column, "__arrow_c_stream__"):
        chunks = _native.from_arrow_stream(column.__arrow_c_stream__())
    else:
        raise TypeError(f"{type(column).__name__} has neither __arrow_c_array__ nor __arrow_c_stream__")
    chunks = [chunk for chunk in chunks if len(chunk[0])] or chunks[:1]
    array, obstacle = chunks[0]
    if len(chunks) > 1:
        obstacle = f"this column has {len(chunks)} chunks"
    if obstacle and copy is not None and not copy:
        raise ValueError(f"a copy cannot be avoided: {obstacle}")
    if len(chunks) > 1:
        return _stand_in(_numpy.concatenate)([array for array, _ in chunks])
    return array.copy() if copy and not obstacle else array


@_dataclasses.dataclass(frozen=True, eq=False)
class Pointer:
    """Where an array lies on its device. The memory stays valid, in place and shared while this object lives.

    `pointer` is an address, or on OpenCL a `cl_mem`. `offset` is the bytes from there to the element at index zero,
    which only a `cl_mem` has. `strides` are in bytes.
    """

    pointer: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    device: str
    writable: bool
    _loan: Any = _dataclasses.field(repr=False)


def to_pointer(array: Any, /) -> Pointer:
    """Compute the array, and give out the memory that its device works on."""
    loan = _native.lend_pointer(array, 0)
    layout = array.shape, array.strides, array.dtype
    return Pointer(loan.pointer, loan.offset, *layout, array.device, array.flags.writeable, loan)


def from_pointer(
    pointer: int,
    shape: int | _Sequence[int],
    dtype: Any,
    *,
    owner: Any,
    strides: _Sequence[int] | None = None,
    offset: int = 0,
    device: str | None = None,
    writable: bool = True,
) -> Any:
    """Return an array on memory of the kind that `device` works on, by default the current device.

    The arguments are as the fields of `Pointer`, and without `strides` the elements are dense in C order. `owner` is
    held until ndfuse has done with the memory. As with `ctypes`, a wrong pointer can crash the process.
    """
    place = _operator.index(pointer), _operator.index(offset), 0
    if min(place) < 0:
        raise ValueError(f"a pointer and its offset cannot be negative, as one of {pointer} and {offset} is")
    extents: Any = (shape,) if isinstance(shape, (int, _numpy.integer)) else shape
    return _native.wrap_pointer(device, place, _numpy.dtype(dtype), extents, strides, bool(writable), owner)


def share(array: Any, /) -> SharedHandle:
    """Return `array.share()`. Type checkers know only NumPy's array, which has no such method."""
    handle: SharedHandle = array.share()
    return handle


def to_device(array: _Array, device: str, /) -> _Array:
    """Return `array.to_device(device)`. Type checkers know only NumPy's method, whose one device is `"cpu"`."""
    moved: _Array = _native.to_device(array, device)
    return moved


def opencl_queue(device: str | None = None) -> Any:
    """Return the `pyopencl.CommandQueue` of an OpenCL device. Buffers that ndfuse is to use need its `context`."""
    import pyopencl

    return pyopencl.CommandQueue.from_int_ptr(_native.opencl_queue(device))


def to_pyopencl(array: Any, /, *, queue: Any = None) -> Any:
    """Return a `pyopencl.array.Array` on the array's buffer, whose queue is ndfuse's unless another is given."""
    import pyopencl.array

    if type(array) is not _native.ndarray:
        raise TypeError(f"to_pyopencl needs an ndfuse array, not {type(array).__name__}")
    own = opencl_queue(array.device)
    queue = own if queue is None else queue
    if queue.context != own.context:
        raise ValueError("this queue belongs to another context: make it in that of ndfuse.interop.opencl_queue()")
    if not array.flags.writeable:
        raise ValueError("pyopencl has no read-only arrays: give it a copy")
    loan = _native.lend_pointer(array, queue.int_ptr)
    buffer: Any = pyopencl.Buffer.from_int_ptr(loan.pointer)
    # Every view of the result holds this object.
    buffer._ndfuse_loan = loan
    return pyopencl.array.Array(queue, array.shape, array.dtype, strides=array.strides, data=buffer, offset=loan.offset)


def from_pyopencl(source: Any, /, *, queue: Any = None) -> Any:
    """Return an array on a `pyopencl.array.Array`, or one of bytes on a `pyopencl.Buffer`.

    Each operation on it first waits for `queue`, by default the source's own.
    """
    import pyopencl.array

    buffer: Any
    if isinstance(source, pyopencl.array.Array):
        buffer, offset, layout = source.base_data, source.offset, (source.dtype, source.shape, source.strides)
        queue = source.queue if queue is None else queue
        source.finish()
    else:
        buffer, offset, layout = source, 0, (_numpy.dtype("u1"), (getattr(source, "size", 0),), (1,))
    # An empty array of pyopencl's has no buffer.
    is_empty = isinstance(source, pyopencl.array.Array) and buffer is None
    if not is_empty and not isinstance(buffer, pyopencl.MemoryObjectHolder):
        raise TypeError(f"from_pyopencl needs a buffer or an array on one, not {type(buffer).__name__}")
    if queue is not None and not isinstance(queue, pyopencl.CommandQueue):
        raise TypeError(f"queue must be a pyopencl.CommandQueue, not {type(queue).__name__}")
    context = source.context if is_empty else buffer.get_info(pyopencl.mem_info.CONTEXT)
    devices = [device for device, _ in _native.opencl_queues() if opencl_queue(device).context == context]
    if not devices:
        raise ValueError("this buffer belongs to another context: make it in that of ndfuse.interop.opencl_queue()")
    place = 0 if is_empty else buffer.int_ptr, offset, 0 if queue is None else queue.int_ptr
    return _native.wrap_pointer(devices[0], place, *layout, True, source)
