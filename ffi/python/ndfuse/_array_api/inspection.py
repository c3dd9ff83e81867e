"""`__array_namespace_info__`, which knows ndfuse's devices."""

from typing import Any

import numpy

from .._native import devices, stats, use

_KINDS = ("bool", "integral", "real floating", "complex floating")
_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"


def _check(device: str | None) -> None:
    if device is not None:
        with use(device):
            pass


class Info:
    """Every device has every dtype: what one cannot compute, the host does."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return stats()["device"]

    def devices(self) -> tuple[str, ...]:
        return tuple(devices())

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        _check(device)
        types = {"real floating": float, "complex floating": complex, "integral": int, "indexing": numpy.intp}
        return {kind: numpy.dtype(scalar_type) for kind, scalar_type in types.items()}

    def dtypes(self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, Any]:
        _check(device)
        dtypes = map(numpy.dtype, _NAMES.split())
        return {dtype.name: dtype for dtype in dtypes if numpy.isdtype(dtype, _KINDS if kind is None else kind)}
