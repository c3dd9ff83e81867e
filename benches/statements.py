"""Times statements that move elements about, and seeded draws, on NumPy and on ndfuse in turn.

A time is the least of several calls, and ends when the result has been computed.
"""

import argparse
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy

import ndfuse

GROUPS = {
    "moves": [
        "np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u",
        "(np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 3 * u).sum()",
        "np.roll(np.roll(u, 1, 0), 1, 1) * v",
        "(lambda p: p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2])(np.pad(u, 1, 'edge'))",
        "np.concatenate([u * 2, v + 1]) * 3",
        "np.square(np.stack([u, v, u], -1)).sum(-1)",
        "np.repeat(u[:, : n // 4], 4, 1) * v",
        "np.tile(u[: n // 4, : n // 4], (4, 4)) * v",
        "np.hypot(*np.gradient(u))",
        "np.abs(np.diff(u * v)).max()",
        "(u.ravel()[i] * v.ravel()).sum()",
        "np.sqrt(u)[::10, ::10] + 1",
    ],
    "draws": [
        "rng.random(n * n)",
        "rng.normal(1, 2, n * n)",
        "rng.exponential(2, n * n)",
        "rng.integers(0, 100, n * n)",
        "rng.gamma(2, 1, n * n)",
        "rng.binomial(20, 0.3, n * n)",
        "legacy.rand(n * n)",
        "legacy.randn(n * n)",
        "legacy.randint(0, 100, n * n)",
    ],
}


def inputs(np: ModuleType, n: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    arrays = {"u": rng.random((n, n)), "v": rng.random((n, n)), "i": rng.integers(0, n * n, n * n)}
    return {"np": np, "n": n, "rng": rng, "legacy": np.random.RandomState(0), **arrays}


def call(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    ndfuse.flush()
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--group", choices=GROUPS, help="only these statements")
    parser.add_argument("--side", type=int, default=2000, help="the side of the square arrays, a multiple of 4")
    parser.add_argument("--calls", type=int, default=5, help="how many times to run each")
    options = parser.parse_args()
    engines = [inputs(np, options.side) for np in (numpy, ndfuse)]
    print("| ms | NumPy | ndfuse | over NumPy |\n|---|---:|---:|---:|")
    for statement in (one for group, listed in GROUPS.items() if options.group in (None, group) for one in listed):
        functions = [eval(f"lambda: {statement}", names) for names in engines]
        numpy.testing.assert_allclose(*(call(function)[1] for function in functions), rtol=1e-13)
        times = [[call(function)[0] for function in functions] for _ in range(options.calls)]
        theirs, ours = map(min, zip(*times, strict=True))
        print(f"| `{statement}` | {theirs * 1e3:.2f} | {ours * 1e3:.2f} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
