"""Arrays that come by DLPack."""

from typing import Any

import numpy

from .._functions import stand_in
from .._native import ndarray
from ._registry import composes

_asarray = stand_in(numpy.asarray)


@composes(numpy.from_dlpack)
def from_dlpack(x: Any, /, *, device: Any = None, copy: Any = None) -> Any:
    if type(x) is ndarray:
        return _asarray(x[...], device=device, copy=copy)
    # NumPy's result is on the host, and would stay there.
    return NotImplemented if device in (None, "cpu") else _asarray(numpy.from_dlpack(x), device=device, copy=copy)
