"""The CUDA array interface, version 3."""

from typing import Any

import numpy

from .._native import cuda_address, cuda_device_at, current_device, wrap_pointer

_VERSION = 3


def describe(array: Any) -> dict[str, Any]:
    return {
        "data": (cuda_address(array), not array.flags.writeable),
        "shape": array.shape,
        "strides": None if array.flags.c_contiguous else array.strides,
        "typestr": array.dtype.str,
        # Operations on shared memory have finished when they return.
        "stream": None,
        "version": _VERSION,
    }


def wrap(owner: Any, interface: dict[str, Any]) -> Any:
    """Each operation on the result waits for every stream, so the one that the interface names needs no other care."""
    if missing := {"data", "shape", "typestr", "version"}.difference(interface):
        raise ValueError(f"this __cuda_array_interface__ lacks {', '.join(sorted(missing))}")
    if interface["version"] > _VERSION:
        raise ValueError(f"version {interface['version']} of __cuda_array_interface__ is not supported")
    if interface.get("mask") is not None:
        raise ValueError("ndfuse has no masked arrays on CUDA")
    if interface.get("stream") == 0:
        raise ValueError("0 is not a stream that __cuda_array_interface__ may name")
    (address, is_read_only), shape = interface["data"], interface["shape"]
    if 0 in shape:
        device = current_device() if current_device().startswith("cuda") else "cuda"
    else:
        device = cuda_device_at(address)
    layout = numpy.dtype(interface["typestr"]), shape, interface.get("strides")
    return wrap_pointer(device, (address or 0, 0, 0), *layout, not is_read_only, owner)


def to_array(owner: Any, interface: dict[str, Any]) -> Any:
    """Return what `asarray` should make of an object that has the interface."""
    if not current_device().startswith("cuda") and hasattr(owner, "__array__"):
        # Where NumPy's answer is a copy on the host, a program that runs there needs the same.
        try:
            return numpy.asarray(owner)
        except TypeError:
            pass
    return wrap(owner, interface)
