"""The uniform numbers of NumPy's PCG64, computed on any device by elementwise operations.

The generator's step is `state * MULTIPLIER + increment`, modulo 2**128. So `n` steps are again one multiplication and
one addition. A draw is laid out in rows: the host jumps from row to row, and the device from a row's start to each of
its elements.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy
from numpy.random import PCG64, Generator

from .._functions import stand_in

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_MODULUS, _WORD, _HALF = 1 << 128, (1 << 64) - 1, (1 << 32) - 1
_asarray = stand_in(numpy.asarray)


def _words(numbers: list[int]) -> Any:
    """Return the upper words and the lower ones."""
    return numpy.array([[number >> 64 for number in numbers], [number & _WORD for number in numbers]], numpy.uint64)


def _states(state: int, factor: int, term: int, count: int) -> list[int]:
    return [state := (state * factor + term) % _MODULUS for _ in range(count)]


@functools.lru_cache(maxsize=8)
def _jumps(increment: int, count: int) -> tuple[Any, int, int]:
    """Return the words of the factors and the terms of 1 to `count` steps, and the last factor and term."""
    factors, terms = _states(1, MULTIPLIER, 0, count), _states(0, MULTIPLIER, increment, count)
    return numpy.concatenate([_words(factors), _words(terms)]), factors[-1], terms[-1]


def _upper_product(x: Any, y: Any) -> Any:
    (x1, x0), (y1, y0) = (x >> 32, x & _HALF), (y >> 32, y & _HALF)
    middle = x1 * y0 + (x0 * y0 >> 32)
    return x1 * y1 + (middle >> 32) + (x0 * y1 + (middle & _HALF) >> 32)


def _units(starts: Any, jumps: Any, place: Callable[[Any], Any]) -> Any:
    """Return the number from 0 to 1 that each start gives after each jump."""
    (start_high, start_low), (factor_high, factor_low, term_high, term_low) = (
        map(place, starts[:, :, None]),
        map(place, jumps),
    )
    low = start_low * factor_low + term_low
    high = _upper_product(start_low, factor_low) + start_low * factor_high + start_high * factor_low + term_high
    high = high + (low < term_low)
    # The output is the two words' difference in bits, rotated by the state's top six.
    mixed, turn = high ^ low, high >> 58
    return ((mixed >> turn | mixed << (64 - turn & 63)) >> 11) * 2.0**-53


def _draw(bits: Any, low: float, high: float, out: Any, place: Callable[[Any], Any]) -> None:
    """`place` puts one of NumPy's arrays beside `out`."""
    # A row is long enough for whole work-groups, and makes the host's share of the work small.
    width = max(1024, 2 << math.isqrt(out.size).bit_length())
    flat, (rows, rest) = out.reshape(-1), divmod(out.size, width)
    with bits.lock:
        state = bits.state
        start, (jumps, factor, term) = state["state"]["state"], _jumps(state["state"]["inc"], width)
        starts = [start, *_states(start, factor, term, rows)]
        end = starts[-1]
        if rest:
            factor_high, factor_low, term_high, term_low = jumps[:, rest - 1].tolist()
            end = (end * (factor_high << 64 | factor_low) + (term_high << 64 | term_low)) % _MODULUS
        state["state"]["state"] = end
        bits.state = state
    firsts = _words(starts)
    flat[: rows * width].reshape(rows, width)[...] = low + (high - low) * _units(firsts[:, :rows], jumps, place)
    flat[rows * width :][None] = low + (high - low) * _units(firsts[:, rows:], jumps[:, :rest], place)


@functools.cache
def _agrees() -> bool:
    """Whether this release of NumPy draws so, which it does not promise."""
    ours, theirs, drawn = PCG64(1), Generator(PCG64(1)), numpy.empty(1100)
    _draw(ours, 0.3, 1.7, drawn, numpy.array)
    return (
        drawn.tobytes() == theirs.uniform(0.3, 1.7, drawn.size).tobytes() and ours.state == theirs.bit_generator.state
    )


def fill(method: Any, parameters: tuple[float, float], out: Any) -> bool:
    """Fill `out` as a bound `uniform` of NumPy's would, if that can be done here, and say whether it was."""
    generator: Any = getattr(method, "__self__", None)
    if type(generator) is not Generator or type(generator.bit_generator) is not PCG64 or not _agrees():
        return False
    _draw(generator.bit_generator, *parameters, out, functools.partial(_asarray, device=out.device, copy=True))
    return True
