"""Pickles that give ndfuse's arrays where ndfuse has been imported, and NumPy's anywhere else.

They name NumPy's own functions, for which ndfuse stands in, and differ from NumPy's in a way that it ignores. One with
a buffer, of protocol 5, has a list for its shape. Any other is in the format of NumPy 1, which later versions read but
never write, with a placeholder of our own.
"""

import functools
import importlib
from typing import Any, SupportsIndex

import numpy

from .._functions import stand_in
from .._native import become_like, export, ndarray
from .hooks import when_imported

_MODULE = "numpy.core.multiarray"
_OUR_PLACEHOLDER = b"B"
_NUMERIC: Any = importlib.import_module("numpy._core.numeric")
_numpys_frombuffer = _NUMERIC._frombuffer


def _reconstruct(kind: Any, shape: Any, placeholder: Any) -> Any:
    if kind is numpy.ndarray and placeholder == _OUR_PLACEHOLDER:
        return stand_in(numpy.empty)(shape)
    return numpy.ndarray.__new__(kind, shape, placeholder)


@functools.wraps(_numpys_frombuffer)
def _frombuffer(buffer: Any, dtype: Any, shape: Any, *order: Any) -> Any:
    array = _numpys_frombuffer(buffer, dtype, shape, *order)
    if type(shape) is not list:
        return array
    if type(buffer) not in (bytes, bytearray):
        return stand_in(numpy.asarray)(array)
    # Data in the stream come as one of those two. Operations on a copy can fuse, unlike those on shared memory.
    copy = stand_in(numpy.array)(array)
    copy.flags.writeable = array.flags.writeable
    return copy


def reduce_with_protocol(array: Any, protocol: SupportsIndex, /) -> tuple[Any, ...]:
    numpys: Any = export(array).__reduce_ex__(protocol)
    if len(numpys) > 2:
        return _with_state(numpys[2])
    function, (buffer, dtype, shape, *order) = numpys
    return function, (buffer, dtype, list(shape), *order)


def reduce(array: Any) -> tuple[Any, ...]:
    return _with_state(export(array).__reduce__()[2])


def _with_state(state: Any) -> tuple[Any, ...]:
    return importlib.import_module(_MODULE)._reconstruct, (numpy.ndarray, (0,), _OUR_PLACEHOLDER), state


def set_state(array: Any, state: Any) -> None:
    restored = numpy.empty(0)
    restored.__setstate__(state)
    become_like(array, stand_in(numpy.array)(restored))


def install() -> None:
    for name, method in {
        "__reduce__": reduce,
        "__reduce_ex__": reduce_with_protocol,
        "__setstate__": set_state,
    }.items():
        setattr(ndarray, name, method)
    _NUMERIC._frombuffer = _frombuffer
    _reconstruct.__module__ = _MODULE
    when_imported(_MODULE, lambda module: setattr(module, _reconstruct.__name__, _reconstruct))
