"""Times plain NumPy programs on ndfuse and its peers, side by side, and checks every result against NumPy's.

Each program runs on each engine in a fresh process. `first` is the first call, with any compilation, and `best` the
fastest of four more. The clock stops when the results are computed. CuPy takes part if it is installed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
from statistics import geometric_mean

from .. import _native
from ._programs import PROGRAMS

Timing = dict[str, float]
Table = dict[str, dict[str, Timing | None]]


def measure(engine: str, name: str) -> Timing | None:
    command = [sys.executable, "-m", "ndfuse.bench._measure", engine, name]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        print(f"{name} failed on {engine}:\n{child.stderr[-1000:]}", file=sys.stderr)
        return None
    timing: Timing = json.loads(child.stdout.splitlines()[-1])
    return timing


def print_row(name: str, row: dict[str, Timing | None]) -> None:
    cells = [f"{t['best'] * 1e3:.1f} ({t['first'] * 1e3:.0f})" if t else "failed" for t in row.values()]
    ours, numpy = row["ndfuse"], row["numpy"]
    ratio = f"{numpy['best'] / ours['best']:.1f}x" if ours and numpy else "-"
    print("|", " | ".join([name, *cells, ratio]), "|", flush=True)


def print_summary(table: Table, peers: list[str]) -> None:
    print()
    for peer in peers:
        pairs = [(theirs, ours) for row in table.values() if (theirs := row[peer]) and (ours := row["ndfuse"])]
        for call in ("best", "first") if pairs else ():
            ratios = [theirs[call] / ours[call] for theirs, ours in pairs]
            print(f"{call} call: {geometric_mean(ratios):.2f}x {peer} (geometric mean; worst {min(ratios):.2f}x)")
    copies = [t["bytes"] / t["best"] for t in table.get("copy", {}).values() if t]
    for name, row in table.items():
        if copies and (ours := row["ndfuse"]) and ours["bytes"]:
            rate = ours["bytes"] / ours["best"]
            print(f"{name}: {rate / 1e9:.1f} GB/s, {rate / max(copies):.0%} of the fastest copy")


def main() -> int:
    parser = argparse.ArgumentParser("python -m ndfuse.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)}; all by default")
    parser.add_argument("--device", help="the device for ndfuse, in place of the environment's")
    parser.add_argument("--conformance", action="store_true", help="first test the device against the reference")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"no such program: {', '.join(unknown)}")
    if options.device:
        os.environ["NDFUSE_DEVICE"] = options.device
    try:
        print(f"ndfuse on {_native.stats()['device']}\n", flush=True)
    except ValueError as error:
        parser.error(str(error))
    if options.conformance:
        passed, report = _native.conformance([])
        print(report, end="\n\n", flush=True)
        if not passed:
            return 1

    peers = ["numpy", *(["cupy", "cupy.fuse"] if importlib.util.find_spec("cupy") else [])]
    engines = [*peers, "ndfuse"]
    table: Table = {}
    print("| ms: best (first) |", " | ".join(engines), "| speed-up |\n|---" + "|---:" * (len(engines) + 1) + "|")
    for name in options.names or PROGRAMS:
        table[name] = {engine: measure(engine, name) for engine in engines}
        print_row(name, table[name])
    print_summary(table, peers)
    return int(any(row["ndfuse"] is None for row in table.values()))


if __name__ == "__main__":
    sys.exit(main())
