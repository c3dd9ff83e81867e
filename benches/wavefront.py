"""Times 20 steps of a 5-point stencil on a grid ten times the last cache, beside 20 copies of the grid.

It fails unless each way of writing the steps is twice as fast as the copies.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ndfuse as np

STEPS, ROUNDS = 20, 2
LEAST_RATIO = 2.0
USUAL_CACHE_BYTES = 32 << 20


def last_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().strip().removesuffix("K")) << 10 for size in sizes), default=USUAL_CACHE_BYTES)


def average(u: Any) -> Any:
    return 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def copies(u: Any, v: Any) -> Any:
    for _ in range(STEPS):
        v[...] = u
        np.flush()
        u, v = v, u
    return u


def in_place(u: Any, _: Any) -> Any:
    for _ in range(STEPS):
        u[1:-1, 1:-1] = average(u)
    return u


def two_grids(u: Any, v: Any) -> Any:
    for _ in range(STEPS):
        v[1:-1, 1:-1] = average(u)
        v[0], v[:, 0] = v[1], 0
        u, v = v, u
    return u


def new_grids(u: Any, _: Any) -> Any:
    for _ in range(STEPS):
        new = np.empty_like(u)
        new[1:-1, 1:-1] = average(u)
        new[0] = new[-1] = new[:, 0] = new[:, -1] = 0
        u = new
    return u


def seconds(program: Callable[[Any, Any], Any], u: Any, v: Any) -> float:
    np.flush()
    start = time.perf_counter()
    _result = program(u, v)
    np.flush()
    return time.perf_counter() - start


def main() -> None:
    side = int((10 * last_cache_bytes() / 8) ** 0.5)
    u, v = np.ones((side, side)), np.ones((side, side))
    programs = copies, in_place, two_grids, new_grids
    rounds = [[seconds(program, u, v) for program in programs] for _ in range(ROUNDS)]
    times = [min(column) for column in zip(*rounds, strict=True)]
    print(f"| {STEPS} steps on {side} x {side} | ms | Speed, in copies |\n|---|---:|---:|")
    for program, taken in zip(programs, times, strict=True):
        print(f"| {program.__name__.replace('_', ' ')} | {1000 * taken:.0f} | {times[0] / taken:.2f} |")
    if times[0] < LEAST_RATIO * max(times[1:]):
        sys.exit(f"the steps are not {LEAST_RATIO} times as fast as the copies")


if __name__ == "__main__":
    main()
