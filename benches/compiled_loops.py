"""What compiling Python's loops gains, as ratios of runs that take turns. It fails if a target is missed.

    python benches/compiled_loops.py [--no-numba]

| Work | Target |
|---|---|
| one run in a new process, compilation counted | 20 times NumPy's speed on average, and 5 times at worst |
| warm, where Numba compiles the function unchanged | 0.8 of Numba's speed on average, and a third at worst |
| compiling a function's loops | 10 ms, and 30 times as fast as Numba |
| a long nest of independent turns | 1.6 times as fast on two threads as on one |
| loops that are short, or that cannot gain | at most 1.1 times their time uncompiled |
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def gauss_seidel(grid: Any, sweeps: int) -> None:
    for _ in range(sweeps):
        for i in range(1, grid.shape[0] - 1):
            for j in range(1, grid.shape[1] - 1):
                grid[i, j] = (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]) / 4


def edit_distance(a: Any, b: Any, table: Any) -> None:
    for i in range(1, len(a)):
        for j in range(1, len(b)):
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a[i] != b[j]))


def escape_times(times: Any, limit: int) -> None:
    rows, columns = times.shape
    for row in range(rows):
        for column in range(columns):
            c, z, turns = complex(3 * column / columns - 2, 2 * row / rows - 1), 0j, 0
            while turns < limit and z.real * z.real + z.imag * z.imag < 4:
                z = z * z + c
                turns += 1
            times[row, column] = turns


def attraction(places: Any, pulls: Any) -> None:
    for i in range(len(places)):
        for j in range(len(places)):
            gap = places[j] - places[i]
            pulls[i] += gap / (np.sum(gap * gap) + 0.01) ** 1.5


def cholesky(a: Any) -> None:
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = math.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


def rank_one_updates(c: Any, a: Any) -> None:
    for i in range(len(a)):
        for k in range(a.shape[1]):
            c[i, : i + 1] += 1.5 * a[i, k] * a[: i + 1, k]


def random_walk(visits: Any, steps: int) -> None:
    at = 0
    for _ in range(steps):
        at = (at + (1 if np.random.random() < 0.5 else -1)) % len(visits)
        visits[at] += math.cos(at)


def short_loops() -> None:
    def total(values: list[int]) -> int:
        result = 0
        for value in values:
            result += value
        return result

    sum(map(total, [[1, 2, 3]] * 1_500_000))


def counting_words() -> None:
    counts: dict[str, int] = {}
    for word in [str(number % 1000) for number in range(1000)] * 2500:
        counts[word] = counts.get(word, 0) + 1


def _noise(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape)


ARGUMENTS: dict[Callable[..., None], Callable[[], tuple[Any, ...]]] = {
    gauss_seidel: lambda: (_noise(150, 150), 60),
    edit_distance: lambda: (
        (_noise(900) * 4).astype(int),
        (_noise(1000)[100:] * 4).astype(int),
        np.ones((900, 900), int),
    ),
    escape_times: lambda: (np.zeros((300, 400), int), 100),
    attraction: lambda: (_noise(400, 3), np.zeros((400, 3))),
    cholesky: lambda: (np.eye(800) * 800 + 0.5,),
    rank_one_updates: lambda: (np.zeros((500, 500)), _noise(500, 500)),
    random_walk: lambda: (np.zeros(100), 1_000_000),
}
OTHERS: dict[Callable[..., None], Callable[[], tuple[Any, ...]]] = {short_loops: tuple, counting_words: tuple}
LONG_NEST = (1200, 1200), 500


def _seconds(function: Callable[..., None], arguments: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(name: str, engine: str) -> list[float]:
    """Return the seconds of the first run, of the best later one, and of compiling."""
    if name == "long_nest":
        return [_seconds(escape_times, (np.zeros(LONG_NEST[0], int), LONG_NEST[1]))]
    function, make = next(pair for pair in (ARGUMENTS | OTHERS).items() if pair[0].__name__ == name)
    if engine == "numba":
        import numba

        # Its first compilation also loads it.
        numba.njit(lambda: 0)()
        function = numba.njit(function)
    first = _seconds(function, make())
    if engine == "numpy" or function in OTHERS:
        return [first]
    loops = sys.modules["ndfuse"]._native.hot_loops() if engine == "ndfuse" else []
    warm = min(_seconds(function, make()) for _ in range(5))
    return [first, warm, sum(loop["compile_seconds"] for loop in loops) or first - warm]


def run(name: str, engine: str, **settings: str) -> list[float]:
    command = [sys.executable, *(["-m", "ndfuse"] if engine == "ndfuse" else []), __file__, "--measure", name, engine]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)
    seconds: list[float] = json.loads(done.stdout)
    return seconds


def main() -> int:
    missed, cold, warm = [], [], []
    print(
        "| Loop | One run, over NumPy | Warm, over Numba | Compiling | Numba's compiling |\n|---|---:|---:|---:|---:|"
    )
    for name in (function.__name__ for function in ARGUMENTS):
        ours, numpys = run(name, "ndfuse", NDFUSE_THREADS="1"), run(name, "numpy")
        numbas = [math.nan] * 3 if "--no-numba" in sys.argv else run(name, "numba")
        cold.append(numpys[0] / ours[0])
        warm.append(numbas[1] / ours[1])
        print(
            f"| `{name}` | {cold[-1]:.0f}x | {warm[-1]:.2f}x | {ours[2] * 1e3:.1f} ms | {numbas[2] * 1e3:.0f} ms |",
            flush=True,
        )
        missed += [f"compiling {name}"] * (ours[2] > 0.01 or numbas[2] < 30 * ours[2])
    means = [math.exp(statistics.fmean(map(math.log, ratios))) for ratios in (cold, warm)]
    print(f"| geometric mean | {means[0]:.0f}x | {means[1]:.2f}x | | |\n")
    missed += ["one run"] * (means[0] < 20 or min(cold) < 5) + ["warm"] * (means[1] < 0.8 or min(warm) < 1 / 3)
    one, two = (run("long_nest", "ndfuse", NDFUSE_THREADS=threads)[0] for threads in "12")
    print(f"two threads over one: {one / two:.2f}x", flush=True)
    missed += ["two threads"] * (one / two < 1.6)
    for name in (function.__name__ for function in OTHERS):
        rounds = [[run(name, "ndfuse", NDFUSE_COMPILE_LOOPS=mode)[0] for mode in ("auto", "off")] for _ in range(3)]
        on, off = map(min, zip(*rounds, strict=True))
        print(f"{name}: {on / off:.2f} of its time uncompiled", flush=True)
        missed += [name] * (on / off > 1.1)
    print("missed:", ", ".join(missed) or "nothing")
    return bool(missed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        sys.exit(main())
