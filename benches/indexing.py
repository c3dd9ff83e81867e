"""Prints the time of indexing by masks and arrays, and of counting, on NumPy and on ndfuse in turn."""

import sys
import timeit
from typing import Any

import numpy

import ndfuse

STATEMENTS = (
    "x[i]",
    "x[i] * y",
    "x[(y * n).astype(int)]",
    "table[image]",
    "rows[i[: n // 8] // 8]",
    "x[m]",
    "x[x > 0.5]",
    "(x * y)[x > y]",
    "np.flatnonzero(x > y)",
    "z[z > 0.5] = 1 / z[z > 0.5]",
    "np.place(z, x > y, table)",
    "z[i] = y",
    "np.add.at(table, image, y)",
    "np.add.at(table, (x * 256).astype(int), y * y)",
    "np.bincount(image)",
    "np.bincount((x * 100).astype(int))",
    "np.histogram(x, 100)",
    "np.histogram(x, 100, (0, 1), weights=y)",
    "np.histogram(x, table[::8])",
)
SIZE, ROUNDS = 4_000_000, 4


def timer(np: Any, statement: str) -> timeit.Timer:
    draw = numpy.random.default_rng(0)
    x, y, z = draw.random((3, SIZE))
    i, image = draw.integers(0, SIZE, SIZE), draw.integers(0, 256, SIZE, "u1")
    rows, table = x.reshape(-1, 8), numpy.linspace(0, 1, 256)
    arrays = {"x": x, "y": y, "z": z, "m": x > y, "i": i, "image": image, "rows": rows, "table": table}
    names = {name: np.array(array) for name, array in arrays.items()}
    # A result that has a name is computed by the flush, a selection by a mask included.
    named = statement if " = " in statement else f"result = {statement}"
    return timeit.Timer(f"{named}; flush()", globals={"np": np, "n": SIZE, "flush": ndfuse.flush, **names})


def main(statements: list[str]) -> None:
    print("| Statement | NumPy, ms | ndfuse, ms |\n|---|---:|---:|")
    for statement in statements or STATEMENTS:
        timers = [timer(np, statement) for np in (numpy, ndfuse)]
        theirs, ours = numpy.min([[each.timeit(1) for each in timers] for _ in range(ROUNDS)], axis=0) * 1e3
        print(f"| `{statement}` | {theirs:.1f} | {ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
