"""Times plain NumPy programs on ndfuse and its peers, side by side, and checks every result against NumPy's.

Each program runs on each engine in a fresh process, and the engines take turns. `first` is the first call, with any
compilation, and `best` the fastest of seven more. The clock stops when the results are computed. Where they are
installed, CuPy takes part on CUDA, and Numba and JAX on any other device.
"""

import argparse
import importlib.util
import math
import os
import sys
import time
from statistics import geometric_mean

import numpy

from .. import _native
from . import _sizes
from ._methods import PROGRAMS
from ._turns import Timing, measure

Table = dict[str, dict[str, Timing | None]]

# A slow program may take more than its even share of `--seconds`, but leaves each later one this part of its own.
RESERVED = 0.6


def print_row(name: str, row: dict[str, Timing | None]) -> None:
    cells = [
        f"{t['best'] * 1e3:.1f} ({t['first'] * 1e3:.0f})" if t else "failed" if t is None else "" for t in row.values()
    ]
    ours, theirs = row["ndfuse"], row["numpy"]
    ratio = f"{theirs['best'] / ours['best']:.1f}x" if ours and theirs else "-"
    print("|", " | ".join([name, *cells, ratio]), "|", flush=True)


def bytes_moved(name: str) -> int:
    program = PROGRAMS[name]
    return program.passes * math.prod(program.shapes[0]) * numpy.dtype(program.dtype).itemsize


def print_summary(table: Table, peers: list[str]) -> None:
    print()
    for peer in peers:
        pairs = [(theirs, ours) for row in table.values() if (theirs := row[peer]) and (ours := row["ndfuse"])]
        for call in ("best", "first") if pairs else ():
            ratios = [theirs[call] / ours[call] for theirs, ours in pairs]
            mean, worst = geometric_mean(ratios), min(ratios)
            print(f"{call} call: {mean:.2f}x {peer} (geometric mean of {len(ratios)}; worst {worst:.2f}x)")
    copies = [bytes_moved("copy") / t["best"] for t in table.get("copy", {}).values() if t]
    for name, row in table.items():
        if copies and (ours := row["ndfuse"]) and bytes_moved(name):
            rate = bytes_moved(name) / ours["best"]
            print(f"{name}: {rate / 1e9:.1f} GB/s, {rate / max(copies):.0%} of the fastest copy")


def print_sizes() -> None:
    statements = " | ".join(f"`{statement}`" for statement in _sizes.STATEMENTS)
    print(f"| speed-up at | {statements} |\n" + "|---:" * (len(_sizes.STATEMENTS) + 1) + "|")
    for size in _sizes.SIZES:
        ratios = " | ".join(f"{theirs / ours:.2f}" for theirs, ours in _sizes.measure(size))
        print(f"| {size} | {ratios} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m ndfuse.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)}; all by default")
    parser.add_argument("--device", help="the device for ndfuse, in place of the environment's")
    parser.add_argument("--conformance", action="store_true", help="first test the device against the reference")
    parser.add_argument("--sizes", action="store_true", help="time short statements at every size, not the programs")
    parser.add_argument("--seconds", type=float, default=math.inf, help="fit the programs into this time")
    options = parser.parse_args()
    if not options.seconds > 0:
        parser.error(f"--seconds must be above 0, not {options.seconds}")
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"no such program: {', '.join(unknown)}")
    if options.device:
        os.environ["NDFUSE_DEVICE"] = options.device
    try:
        device = _native.stats()["device"]
    except ValueError as error:
        parser.error(str(error))
    print(f"ndfuse on {device}\n", flush=True)
    passed = True
    if options.conformance:
        passed, report = _native.conformance([])
        print(report, end="\n\n", flush=True)

    if options.sizes:
        print_sizes()
        return int(not passed)

    rivals = ("cupy", "cupy.fuse") if device.startswith("cuda") else ("numba", "jax")
    peers = ["numpy", *(name for name in rivals if importlib.util.find_spec(name.partition(".")[0]))]
    engines = [*peers, "ndfuse"]
    table: Table = {}
    print("| ms: best (first) |", " | ".join(engines), "| speed-up |\n|---" + "|---:" * (len(engines) + 1) + "|")
    names, deadline = options.names or list(PROGRAMS), time.monotonic() + options.seconds
    for done, name in enumerate(names):
        left, later = max(0, deadline - time.monotonic()), len(names) - done - 1
        reserve = RESERVED * options.seconds * later / len(names) if math.isfinite(left) else 0
        table[name] = measure(engines, name, left / (later + 1), max(0, left - reserve))
        print_row(name, table[name])
    print_summary(table, peers)
    return int(not passed or any(row["ndfuse"] is None for row in table.values()))


if __name__ == "__main__":
    sys.exit(main())
