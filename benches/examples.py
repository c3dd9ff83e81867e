"""Times each example as `python X.py` and as `python -m ndfuse X.py`, side by side.

A time is that of the whole process, and the least of several runs that take turns.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).resolve().parents[1].glob("examples/*.py"))}
del EXAMPLES["demo"]


def seconds(*arguments: str | Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(EXAMPLES)}; all by default")
    parser.add_argument("--runs", type=int, default=3, help="how many times to run each, each way")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in EXAMPLES]:
        parser.error(f"there is no example named {unknown[0]}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    print(f"{'example':20} {'NumPy':>8} {'ndfuse':>8} {'speed-up':>9}")
    for name in options.names or EXAMPLES:
        runs = [(seconds(EXAMPLES[name]), seconds("-m", "ndfuse", EXAMPLES[name])) for _ in range(options.runs)]
        theirs, ours = map(min, zip(*runs, strict=True))
        print(f"{name:20} {theirs:6.2f} s {ours:6.2f} s {theirs / ours:8.2f}x", flush=True)


if __name__ == "__main__":
    main()
