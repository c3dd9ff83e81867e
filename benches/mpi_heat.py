"""Runs a heat equation on `mpi:cpu` with several numbers of ranks, of one thread each, side by side.

It shows the least time for a step, what the busiest rank sends in one, and the most by which a rank's resident memory
grows, over its share of the grid.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

STEPS = 10


def kibibytes(process: str, field: str) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def run(side: int, repeats: int) -> None:
    """Only rank 0 comes back from the import. The ranks of one machine are the children of one process."""
    import ndfuse as np
    from ndfuse._native import mpi_counts

    tasks = Path(f"/proc/{os.getppid()}/task").iterdir()
    ranks = [child for task in tasks for child in (task / "children").read_text().split()]
    idle = [kibibytes(rank, "VmRSS") for rank in ranks]
    grid = np.zeros((side, side))
    grid[0] = 100
    centre, seconds = grid[1:-1, 1:-1], []
    for _ in range(repeats):
        np.flush()
        before, start = mpi_counts(), time.perf_counter()
        for _ in range(STEPS):
            new = 0.2 * (centre + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
            change = np.sum(np.abs(new - centre))
            centre[...] = new
            assert change > 0
        del new
        np.flush()
        seconds.append((time.perf_counter() - start) / STEPS)
    counts = list(zip(before, mpi_counts(), strict=True))
    sent = {name: max(new[name] - old[name] for old, new in counts) / STEPS for name in before[0]}
    grown = max(kibibytes(rank, "VmHWM") - earlier for rank, earlier in zip(ranks, idle, strict=True)) << 10
    print(json.dumps(sent | {"seconds": min(seconds), "grown": grown, "idle": max(idle) << 10}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=[1, 2], help="1 and 2 by default")
    parser.add_argument("--side", type=int, default=4000)
    parser.add_argument("--repeats", type=int, default=5, help=f"how many runs of {STEPS} steps to time")
    parser.add_argument("--mpirun", default="mpirun", help="the launcher, with any options")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return run(options.side, options.repeats)
    environment = os.environ | {"NDFUSE_DEVICE": "mpi:cpu", "NDFUSE_THREADS": "1"}
    child = [sys.executable, __file__, "--child", f"--side={options.side}", f"--repeats={options.repeats}"]
    print("ranks  ms a step  speed-up  messages     bytes  collectives  MiB idle  MiB more  over its share")
    first = None
    for ranks in options.ranks:
        command = [*shlex.split(options.mpirun), "-n", str(ranks), *child]
        found = json.loads(subprocess.check_output(command, env=environment))
        first = first or found["seconds"]
        print(
            f"{ranks:5}{found['seconds'] * 1e3:11.2f}{first / found['seconds']:10.2f}{found['messages']:10.1f}"
            f"{found['bytes']:10.0f}{found['collectives']:13.1f}{found['idle'] / 2**20:10.0f}"
            f"{found['grown'] / 2**20:10.0f}{found['grown'] / (8 * options.side**2 / ranks):16.2f}"
        )


if __name__ == "__main__":
    main()
