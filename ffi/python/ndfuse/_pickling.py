"""Pickles that give ndfuse's arrays where ndfuse has been imported, and NumPy's anywhere else.

They are in the format of NumPy 1, which later versions read but never write, so ndfuse can stand in for the function
that such a pickle names. Its last argument is a placeholder that NumPy ignores, and that tells our pickles apart.
"""

import importlib
from typing import Any

import numpy

from ._functions import stand_in
from ._hooks import when_imported
from ._native import become_like, export

_MODULE = "numpy.core.multiarray"
_OUR_PLACEHOLDER = b"B"


def _reconstruct(kind: Any, shape: Any, placeholder: Any) -> Any:
    if kind is numpy.ndarray and placeholder == _OUR_PLACEHOLDER:
        return stand_in(numpy.empty)(shape)
    return numpy.ndarray.__new__(kind, shape, placeholder)


def reduce(array: Any) -> tuple[Any, ...]:
    state = export(array).__reduce__()[2]
    return importlib.import_module(_MODULE)._reconstruct, (numpy.ndarray, (0,), _OUR_PLACEHOLDER), state


def set_state(array: Any, state: Any) -> None:
    restored = numpy.empty(0)
    restored.__setstate__(state)
    become_like(array, stand_in(numpy.array)(restored))


def install() -> None:
    _reconstruct.__module__ = _MODULE
    when_imported(_MODULE, lambda module: setattr(module, _reconstruct.__name__, _reconstruct))
