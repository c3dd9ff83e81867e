"""Large draws from NumPy's two usual generators, made by ndfuse with NumPy's exact numbers.

NumPy does not promise that a later release draws as this one does. So the first draw of each distribution in a process
is tried on a spare generator, and if it differs from NumPy's in any bit, NumPy goes on drawing that one.
"""

import ctypes
import functools
import importlib
from typing import Any

import numpy
from numpy.random import MT19937, PCG64, Generator, RandomState

from .._native import draw_as_generator, draw_as_random_state

_LEGACY = ("uniform", "standard_normal", "normal", "lognormal", "exponential", "integers")
# NumPy's C functions, which its manual shows how to load.
_ROUTINES = {
    **dict.fromkeys(("standard_normal", "normal", "lognormal"), "random_standard_normal"),
    "exponential": "random_standard_exponential",
    **{name: f"random_{name}" for name in ("gamma", "beta", "poisson", "binomial")},
}
# The arguments of each trial. The rest have two fractions.
_TRIALS = {"standard_normal": (), "exponential": (0.7,), "poisson": (12.5,), "binomial": (90, 0.4), "integers": (0, 12)}
_TRIAL_SIZE = 1001


@functools.cache
def routine_named(name: str) -> int:
    """Return the address of a function of NumPy's C interface for random numbers."""
    library = ctypes.CDLL(importlib.import_module("numpy.random._generator").__file__)
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _draw(generator: Any, name: str, parameters: tuple[float, float], out: Any, threads: int) -> None:
    with generator._bit_generator.lock:
        if type(generator) is Generator:
            state = generator.bit_generator.state
            core, upper = state["state"], (state["uinteger"], bool(state["has_uint32"]))
            before = (core["state"], core["inc"], upper)
            routine = routine_named(_ROUTINES[name]) if name in _ROUTINES else 0
            core["state"], upper = draw_as_generator(name, routine, parameters, out, threads, before)
            generator.bit_generator.state = {**state, "uinteger": upper[0], "has_uint32": int(upper[1])}
        else:
            _, key, used, has_spare, spare = generator.get_state()
            legacy = (key.tobytes(), used, spare if has_spare else None)
            key, used, spare = draw_as_random_state(name, parameters, out, threads, legacy)
            # NumPy reads a list several times as fast as an array.
            generator.set_state(("MT19937", memoryview(key).cast("I").tolist(), used, spare is not None, spare or 0.0))


@functools.cache
def _agrees(is_legacy: bool, name: str) -> bool:
    ours, theirs = (RandomState(1) if is_legacy else Generator(PCG64(1)) for _ in range(2))
    arguments = _TRIALS.get(name, (0.3, 1.7))
    first, second = (*arguments, 0, 0)[:2]
    wanted = getattr(theirs, "randint" if is_legacy and name == "integers" else name)(*arguments, _TRIAL_SIZE)
    got = numpy.empty_like(wanted)
    try:
        _draw(ours, name, (first, second - 1 if name == "integers" else second), got, 1)
    except AttributeError:
        # This build of NumPy does not export the routine.
        return False
    return got.tobytes() == wanted.tobytes() and all(ours.normal(size=3) == theirs.normal(size=3))


def fill(method: Any, name: str, parameters: tuple[float, float], out: Any, threads: int) -> bool:
    """Fill `out` as a bound method of NumPy's would, if that can be done here, and say whether it was."""
    generator = getattr(method, "__self__", None)
    kind, bits = type(generator), type(getattr(generator, "_bit_generator", None))
    is_known = (kind, bits) == (Generator, PCG64) or ((kind, bits) == (RandomState, MT19937) and name in _LEGACY)
    if not is_known or not _agrees(kind is RandomState, name):
        return False
    _draw(generator, name, parameters, out, threads)
    return True
