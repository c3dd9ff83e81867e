"""The functions that machine code stands in for, and the routines of NumPy's that it calls."""

import builtins
import ctypes
import functools
import struct
import sys
from types import BuiltinFunctionType
from typing import Any

import numpy

from .. import _native

_SPARE_OFFSET = 80
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def intrinsic_of(callee: Any) -> str | None:
    """Return a name such as `math.sin` or `numpy.linalg.norm`, if the callee is that very function or class."""
    is_ours = type(callee) is _native.Function
    target = callee.__wrapped__ if is_ours else callee
    name = getattr(target, "__name__", None)
    if type(name) is not str:
        return None
    for module in (numpy, numpy.linalg):
        # Beside ndfuse, NumPy's own functions keep their own arithmetic.
        if vars(module).get(name) is target and (is_ours or isinstance(target, type) or _native.stands_for_numpy()):
            return f"{module.__name__}.{name}" if _is_genuine(target) else None
    if type(target) is BuiltinFunctionType:
        owner = target.__self__
        if any(owner is sys.modules.get(module) for module in ("builtins", "cmath", "math")):
            return f"{owner.__name__}.{name}"  # type: ignore[attr-defined]
        return "random.random" if name == "random" and type(owner).__module__ == "random" else None
    is_builtin = type(target) is type and target.__module__ == "builtins" and vars(builtins).get(name) is target
    return f"builtins.{name}" if is_builtin else None


def _is_genuine(target: Any) -> bool:
    """A program may have put a function of its own into NumPy's namespace."""
    return isinstance(target, (type, numpy.ufunc)) or target in _native.functions


def draw_of(callee: Any) -> tuple[str, int, int, Any, Any] | None:
    """Describe a generator's method.

    Return its name, the addresses of its `bitgen_t` and of its spare normal number or 0, NumPy's own method, and its
    bit generator.
    """
    if (random := sys.modules.get("numpy.random")) is None:
        return None
    method = getattr(callee, "__wrapped__", None) if type(callee) is _native.Sampler else callee
    generator: Any = getattr(method, "__self__", None)
    if type(generator) not in (random.Generator, random.RandomState):
        return None
    bits = generator._bit_generator
    if type(bits) not in (random.MT19937, random.PCG64, random.PCG64DXSM, random.Philox, random.SFC64):
        return None
    # Without the runner, NumPy's own methods give NumPy's arrays.
    kind = type(generator).__name__ + ("" if method is not callee or _native.stands_for_numpy() else " of NumPy")
    spare = id(generator) + _SPARE_OFFSET if type(generator) is random.RandomState and _is_spare_there() else 0
    return f"{kind}.{getattr(method, '__name__', '')}", _pointer_of(bits.capsule, b"BitGenerator"), spare, method, bits


@functools.cache
def _is_spare_there() -> bool:
    """Whether a `RandomState` keeps its spare normal number where machine code looks for it."""
    probe = numpy.random.RandomState(0)
    spare = (ctypes.c_char * struct.calcsize("id")).from_address(id(probe) + _SPARE_OFFSET)
    if _SPARE_OFFSET + len(spare) > type(probe).__basicsize__:
        return False
    probe.standard_normal()
    return struct.unpack("id", spare.raw) == (1, probe.standard_normal()) and struct.unpack("id", spare.raw) == (0, 0)


def routine_of(name: str) -> Any:
    """Return the address of one of NumPy's distributions, a generalised ufunc of its linear algebra, or `None`."""
    if not name.startswith("random_"):
        return getattr(sys.modules.get("numpy.linalg._umath_linalg"), name, None)
    from .._random._exact import routine_named

    try:
        return routine_named(name)
    except (AttributeError, OSError):
        return None
