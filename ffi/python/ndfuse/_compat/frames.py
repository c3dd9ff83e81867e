"""What code is told when it asks whether one of ndfuse's arrays is NumPy's, where no crossing has converted it.

Told no, pandas takes a mask for a list of labels. Told yes, it skips `asarray` and hands the array to C code that
accepts only the real type. So a library is told yes, and the variables that held the array are given an export of it,
just as if it had written `x = numpy.asarray(x)`.
"""

import ctypes
import opcode
import sys
from types import CodeType, FrameType
from typing import Any

import numpy

from .._native import arm_guards, export, ndarray, stands_for_numpy
from .._ownership import Owner, owner_of

_IS_FUNCTION = 0x1  # `inspect.CO_OPTIMIZED`
_LOAD_ATTRIBUTE, _MATCH_CLASS = opcode.opmap["LOAD_ATTR"], opcode.opmap["MATCH_CLASS"]
_instructions_of = vars(CodeType)["co_code"].__get__


def apparent_class(array: Any) -> Any:
    """Return `array.__class__`, which `isinstance` asks for when the true type does not match."""
    frame = sys._getframe().f_back
    # Compiled code might take a yes as leave to read NumPy's fields. When it asks, the frame is its caller's.
    if frame is None:
        return ndarray
    owner, instruction = owner_of(frame), _instructions_of(frame.f_code)[frame.f_lasti]
    if owner is not Owner.LIBRARY and stands_for_numpy() and (owner is Owner.PYTHON or instruction == _LOAD_ATTRIBUTE):
        return numpy.ndarray
    if instruction == _LOAD_ATTRIBUTE or ("isinstance" not in frame.f_code.co_names and instruction != _MATCH_CLASS):
        return ndarray
    if owner is Owner.LIBRARY and _uses_numpy(frame):
        arm_guards()
        _lend(array, frame)
    return numpy.ndarray


def _uses_numpy(frame: FrameType) -> bool:
    names = frame.f_globals
    return names.get("np") is numpy or names.get("numpy") is numpy or "ndarray" in frame.f_code.co_names


def _lend(array: Any, frame: FrameType | None) -> None:
    """Replace the array with one export of it, in each of the library's frames up to the program's call."""
    exported = None
    while frame is not None and frame.f_code.co_flags & _IS_FUNCTION and owner_of(frame) is Owner.LIBRARY:
        if names := [name for name, value in _variables(frame).items() if value is array]:
            exported = export(array) if exported is None else exported
            _assign(frame, dict.fromkeys(names, exported))
        frame = frame.f_back


if sys.version_info >= (3, 13):

    def _variables(frame: FrameType) -> dict[str, Any]:
        return dict(frame.f_locals)

    def _assign(frame: FrameType, values: dict[str, Any]) -> None:
        frame.f_locals.update(values)

else:
    _write_back = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)(("PyFrame_LocalsToFast", ctypes.pythonapi))

    def _variables(frame: FrameType) -> dict[str, Any]:
        # Reading them resets the dictionary that `locals()` gave, which such a function may have changed.
        return {} if {"locals", "vars"}.intersection(frame.f_code.co_names) else frame.f_locals

    def _assign(frame: FrameType, values: dict[str, Any]) -> None:
        # This is a snapshot. Only the new values go back, since another thread may change a closure's variables.
        snapshot = frame.f_locals
        rest = {name: value for name, value in snapshot.items() if name not in values}
        snapshot.clear()
        snapshot.update(values)
        _write_back(frame, 0)
        snapshot.update(rest)
