"""Times the CPU's loops on awkward layouts, each beside the same work on dense arrays, and prints the ratios."""

import timeit
from typing import Any

import numpy

import ndfuse as np

ROUNDS = 60
# The statement, its dense counterpart, and the ratio that it aims for.
CASES = (
    ("two * two + 2 * two", "half * half + 2 * half", 1.2),
    ("two += two * half", "half += half * half2", 1.2),
    ("(a[:, 1:] * b[:, :-1]).sum(keepdims=True)", "(a * b).sum(keepdims=True)", 1.2),
    ("(a * b).sum(0)", "(a * b).sum(1)", 1.2),
    ("((points[:, None] - centres) ** 2).sum(2)", "((points.reshape(-1, 1, 256) - flat) ** 2).sum(2)", 1.2),
)


def arrays() -> dict[str, Any]:
    shapes = {"a": (300, 300), "b": (300, 300), "half": 40_000, "half2": 40_000, "two": 80_000}
    shapes |= {"points": (3200, 8), "centres": (32, 8), "flat": (32, 256)}
    made = {name: np.array(numpy.random.default_rng(0).uniform(-1e-3, 0, shape)) for name, shape in shapes.items()}
    return made | {"two": made["two"][::2], "np": np}


def timer(statement: str) -> timeit.Timer:
    code = f"global two, half; {statement}" if "+=" in statement else f"result = {statement}"
    return timeit.Timer(f"{code}; np.flush()", globals=arrays())


def main() -> None:
    print("| Statement | µs | Dense, µs | Ratio | Aim |\n|---|---:|---:|---:|---:|")
    for statement, dense, aim in CASES:
        timers = timer(statement), timer(dense)
        ours, theirs = numpy.min([[each.timeit(10) for each in timers] for _ in range(ROUNDS)], axis=0) * 1e5
        print(f"| `{statement}` | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} | {aim} |", flush=True)


if __name__ == "__main__":
    main()
