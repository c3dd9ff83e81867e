"""Arrays that come by DLPack, or by the CUDA array interface."""

from collections.abc import Callable
from typing import Any

import numpy

from .._functions import stand_in
from .._native import ndarray
from ._registry import composes


@composes(numpy.from_dlpack)
def from_dlpack(x: Any, /, *, device: Any = None, copy: Any = None) -> Any:
    from .._sharing import dlpack

    if not hasattr(x, "__dlpack__") or (type(x) is numpy.ndarray and not x.flags.aligned):
        return NotImplemented
    return dlpack.from_dlpack(x, device, copy)


def _take_cuda_arrays(target: Callable[..., Any]) -> None:
    convert = stand_in(target)

    @composes(target)
    def composition(*arguments: Any, **keywords: Any) -> Any:
        if not arguments or type(arguments[0]) is ndarray:
            return NotImplemented
        # A class with a `__getattr__` for every name has something under this one too.
        if not isinstance(interface := getattr(arguments[0], "__cuda_array_interface__", None), dict):
            return NotImplemented
        from .._sharing import cuda

        return convert(cuda.to_array(arguments[0], interface), *arguments[1:], **keywords)


for _target in (numpy.array, numpy.asarray, numpy.asanyarray, numpy.ascontiguousarray, numpy.asfortranarray):
    _take_cuda_arrays(_target)
