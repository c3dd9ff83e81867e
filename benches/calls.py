"""Prints the time of single calls on small arrays, on NumPy and on ndfuse in turn."""

import timeit
from typing import Any

import numpy

import ndfuse

STATEMENTS = (
    "a + b",
    "a += b",
    "a.sum()",
    "a @ b",
    "a[3]",
    "a[1:5]",
    "a[a > 1]",
    "a[i]",
    "np.concatenate([a, b])",
    "np.zeros(64)",
    "np.random.rand(64)",
    "np.sort(a)",
    "np.convolve(a, b)",
)
CALLS, ROUNDS = 2000, 25


def timer(np: Any, statement: str) -> timeit.Timer:
    setup = "a, b, i = np.linspace(0, 2, 64), np.ones(64), np.arange(64)"
    return timeit.Timer(statement, setup, globals={"np": np})


def main() -> None:
    print("| Statement | NumPy | ndfuse |\n|---|---:|---:|")
    for statement in STATEMENTS:
        timers = [timer(np, statement) for np in (numpy, ndfuse)]
        rounds = [[each.timeit(CALLS) for each in timers] for _ in range(ROUNDS)]
        theirs, ours = numpy.min(rounds, axis=0) / CALLS * 1e9
        print(f"| `{statement}` | {theirs:,.0f} | {ours:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
