"""The rules of `__dlpack__` and `from_dlpack`."""

import operator
from typing import Any

from .._native import dlpack_capsule, dlpack_device, from_dlpack_capsule, is_shared_on_device, ndarray, to_device

_HOST = (1, 0)
_CUDA_TYPES = (2, 13)
# These and pinned host memory, and OpenCL.
_KNOWN_TYPES = (1, 2, 3, 4, 13)
_VERSION = (1, 0)
_LEGACY_DEFAULT_STREAM = 1


def _pair(value: Any, name: str) -> tuple[int, int]:
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"{name} must be None or a tuple of two integers, not {value!r}")
    return operator.index(value[0]), operator.index(value[1])


def to_capsule(array: Any, stream: Any, max_version: Any, dl_device: Any, copy: Any) -> Any:
    """The device has finished when this returns, so the memory is ready for any stream."""
    own = dlpack_device(array)
    wanted = own if dl_device is None else _pair(dl_device, "dl_device")
    is_versioned = max_version is not None and _pair(max_version, "max_version") >= _VERSION
    if wanted not in (own, _HOST):
        raise BufferError(f"an array on '{array.device}' cannot be exported to DLPack's device {wanted}")
    if stream is not None:
        number = operator.index(stream)
        if number < -1 or (wanted == _HOST and number != -1) or (wanted[0] in _CUDA_TYPES and number == 0):
            raise ValueError(f"{stream} is not a stream of DLPack's device {wanted}")
    if copy:
        array = array.copy("K")
    elif copy is not None and wanted == _HOST and is_shared_on_device(array):
        raise BufferError("an array that is shared on its device reaches the host only as a copy")
    if not is_versioned and not array.flags.writeable:
        raise BufferError("a read-only array needs a max_version of DLPack 1.0 or later, which can mark it so")
    return dlpack_capsule(array, wanted == _HOST, is_versioned, bool(copy))


def _ask(producer: Any, may_leave_device: bool, copy: Any) -> Any:
    """Return a capsule, whose memory is ready for ndfuse's stream."""
    kind = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else _HOST[0]
    stream = {"stream": _LEGACY_DEFAULT_STREAM if kind in _CUDA_TYPES else None}
    # A copy is made here, where it can fuse.
    options: dict[str, Any] = {"copy": False} if copy is False else {}
    if kind not in _KNOWN_TYPES and may_leave_device:
        options["dl_device"] = _HOST
    try:
        return producer.__dlpack__(**stream, max_version=_VERSION, **options)
    except TypeError:
        return producer.__dlpack__(**stream)


def from_dlpack(producer: Any, device: Any, copy: Any) -> Any:
    copy = None if copy is None else bool(copy)
    if type(producer) is ndarray:
        shared = producer[...]
    else:
        shared = from_dlpack_capsule(_ask(producer, device is not None, copy), device)
    moved = shared if device is None else to_device(shared, device)
    if moved is not shared and copy is False:
        raise ValueError(f"an array on '{shared.device}' cannot be brought to '{device}' without a copy")
    return shared.copy("K") if copy and moved is shared else moved
