"""Short statements at every size, on NumPy and on ndfuse in turn, to find any size at which ndfuse loses."""

import importlib
import timeit
from collections.abc import Iterator
from typing import Any

import numpy

SIZES = (8, 30, *(digit * 10**power for power in range(2, 8) for digit in (1, 2, 5)), 10**8)
# Each ends by reading its result, so that no work is left over and none fuses with the next.
STATEMENTS = (
    "(a + b)[0]",
    "a += b; a[0]",
    "(2.5 * a + b)[0]",
    "np.exp(b)[0]",
    "a.sum()",
    "((a - b) ** 2).mean()",
)
ROUNDS = 15
ELEMENTS_IN_A_ROUND = 4_000_000
# A call costs about as much as this many elements.
CALL_ELEMENTS = 3000


def _timer(np: Any, statement: str, values: Any) -> timeit.Timer:
    names = {"np": np, "arrays": (np.array(values), np.array(values))}
    return timeit.Timer(statement, "a, b = arrays", globals=names)


def measure(size: int) -> Iterator[tuple[float, float]]:
    """For each statement, the least time of NumPy and of ndfuse, in seconds."""
    values = numpy.random.default_rng(7).uniform(0.5, 1.5, size)
    calls = max(1, ELEMENTS_IN_A_ROUND // (size + CALL_ELEMENTS))
    for statement in STATEMENTS:
        timers = [_timer(np, statement, values) for np in (numpy, importlib.import_module("ndfuse"))]
        rounds = [[timer.timeit(calls) for timer in timers] for _ in range(ROUNDS if calls > 1 else 3)]
        theirs, ours = numpy.min(rounds, axis=0) / calls
        yield theirs, ours
        del timers
