"""Runs programs that grow in one respect at their usual size and at ten times that, each in a process of its own.

It fails if ndfuse's CPU time grows more than 20 times, or if its peak resident memory is above 1.25 times NumPy's plus
200 MiB. The time is that of the program alone, on one thread. The memory is that of the whole process.
"""

import argparse
import functools
import importlib
import json
import os
import random
import resource
import subprocess
import sys
import time
from types import ModuleType

MOST_TIME_RATIO = 20
MOST_MEMORY_RATIO, SPARE_MIB = 1.25, 200
MODULES = ("ndfuse", "numpy")
# Operations on this many elements are queued.
SIZE = 4096


def inputs(np: ModuleType, count: int) -> float:
    """One expression of many inputs."""
    arrays = [np.sqrt(np.arange(SIZE) + k) for k in range(count)]
    return float(functools.reduce(np.add, arrays)[-1])


def steps(np: ModuleType, count: int) -> float:
    """Updates in place, with no read."""
    a = np.zeros(SIZE, "i4")
    for _ in range(count):
        a += 1
    return float(a[-1])


def chain(np: ModuleType, count: int) -> float:
    """Each array is made from the one before."""
    a = np.zeros(SIZE)
    for _ in range(count):
        a = a + 1
    return float(a[-1])


def live(np: ModuleType, count: int) -> float:
    """Arrays that are all kept, and then read last first."""
    x = np.ones(SIZE, "u1")
    arrays = [x + k % 200 for k in range(count)]
    return sum(int(a[1]) for a in reversed(arrays))


def shapes(np: ModuleType, count: int) -> float:
    """A shape that changes at every turn."""
    rng = random.Random(0)
    sizes = [(rng.randrange(50, 250), rng.randrange(80, 280)) for _ in range(count)]
    return sum(float((np.ones(shape) * 2 + np.arange(shape[1])).sum(axis=1)[0]) for shape in sizes)


def kernels(np: ModuleType, count: int) -> float:
    """An expression that is new at every turn, which the caches must not keep."""
    rng, x, total = random.Random(0), np.arange(16 * SIZE, dtype="i2"), 0
    for _ in range(count):
        a = x
        for op in rng.choices([np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.bitwise_xor], k=10):
            a = op(a + 1, x)
        total += int(a[77])
    return total


def temporaries(np: ModuleType, count: int) -> float:
    """Arrays of 8 MB that are dropped while work on them is queued."""
    total = np.zeros(1_000_000)
    for _ in range(count):
        total += np.cumsum(np.ones(1_000_000))
    return float(total[-1])


def sizes(np: ModuleType, count: int) -> float:
    """Large arrays whose sizes differ, so that the pool cannot reuse them."""
    return sum(float(np.cumsum(np.ones(int(500_000 * 1.2 ** (k % 20))))[-1]) for k in range(count))


def snapshots(np: ModuleType, count: int) -> float:
    """A small copy is kept of each state of 40 MB."""
    u, frames = np.arange(5_000_000.0), []
    for _ in range(count):
        u = np.maximum(u, np.roll(u, 1))
        frames.append(u[::1000].copy())
    return float(np.array(frames).sum())


def terms(np: ModuleType, count: int) -> float:
    """Temporaries of 48 MB that share their input, of which only row sums are kept."""
    p = np.arange(6_000_000.0).reshape(-1, 3) % 7
    sums = [(np.stack((p[:, 0] - k, p[:, 1], p[:, 2]), axis=1) * p).sum(axis=0) for k in range(count)]
    return float(sum(sums)[0])


def zeros(np: ModuleType, count: int) -> float:
    """Arrays of zeros, of which a twentieth is used. One alone would be too quick to time."""

    def use() -> float:
        a = np.zeros(count)
        a[: count // 20] = 1
        return float(a[: count // 10].sum())

    return sum(use() for _ in range(10))


# Each with its usual size.
CASES = {
    case.__name__: (case, count)
    for case, count in [
        *((inputs, 1000), (steps, 1_000_000), (chain, 100_000), (live, 100_000), (shapes, 5000)),
        *((kernels, 3000), (temporaries, 40), (sizes, 20), (snapshots, 10), (terms, 8), (zeros, 80_000_000)),
    ]
}


def measure(name: str, count: int, module: str) -> list[float]:
    """The result, the seconds and the MiB."""
    command = [sys.executable, __file__, "--child", name, str(count), module]
    environment = os.environ | {"NDFUSE_THREADS": "1"}
    return list(json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout))


def child(name: str, count: str, module: str) -> None:
    np, start = importlib.import_module(module), time.thread_time()
    result = CASES[name][0](np, int(count))
    print(json.dumps([result, time.thread_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(*options.child)
    if unknown := [name for name in options.names if name not in CASES]:
        parser.error(f"there is no case named {unknown[0]}")

    print(f"{'case':12} {'count':>13} {'ndfuse':>9} {'NumPy':>9} {'ndfuse':>9} {'NumPy':>9} {'growth':>7}")
    failures = []
    for name in options.names or CASES:
        times = []
        for count in (CASES[name][1], 10 * CASES[name][1]):
            (got, seconds, peak), (want, their_seconds, their_peak) = (measure(name, count, m) for m in MODULES)
            times.append(seconds)
            growth = f"{seconds / times[0]:6.1f}x" if len(times) > 1 else ""
            row = f"{seconds:7.2f} s {their_seconds:7.2f} s {peak:5.0f} MiB {their_peak:5.0f} MiB"
            print(f"{name:12} {count:13,} {row} {growth}", flush=True)
            if got != want:
                failures.append(f"{name} at {count:,} gave {got}, not {want}")
            if peak > MOST_MEMORY_RATIO * their_peak + SPARE_MIB:
                failures.append(f"{name} at {count:,} took too much memory")
        if times[1] > MOST_TIME_RATIO * times[0]:
            failures.append(f"the time of {name} is not linear")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
