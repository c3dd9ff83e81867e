"""Compare the public surface with the listings beside this file.

A program that was written against a release must work in every later one, so a line that has been released stays.
Each line is one promise. An addition that breaks nothing, such as an optional argument, is a line of its own.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import c_surface
import command_surface
import python_surface
import rust_surface

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def compare(listing: Path, surface: Iterable[str], add: bool = False) -> list[str]:
    """Return what is wrong. With `add`, what is public but not listed is listed instead."""
    listed, present = listing.read_text().splitlines() if listing.exists() else [], set(surface)
    if add:
        listed = sorted({*listed, *present})
        listing.write_text("".join(f"{line}\n" for line in listed))
    gone = [(number, line) for number, line in enumerate(listed, 1) if line not in present]
    problems = [f"{listing}:{number}: gone or changed: {line}" for number, line in gone]
    return problems + [f"{listing}: not listed yet: {line}" for line in sorted(present.difference(listed))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", action="store_true", help="list what is new; nothing is ever removed")
    parser.add_argument(
        "--cargo",
        default="cargo build --locked -p ndfuse",
        help="a command that builds or checks the crates, best one that has been run already (default: %(default)s)",
    )
    options = parser.parse_args()
    surfaces: dict[str, Callable[[], Iterable[str]]] = {
        "rust": lambda: rust_surface.of_project(ROOT, options.cargo),
        "c": lambda: c_surface.of_project(ROOT),
        "commands": lambda: command_surface.of_project(ROOT),
        "python": python_surface.of_project,
    }
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda name: compare(HERE / f"{name}.txt", surfaces[name](), options.add), surfaces)
        problems = [problem for some in found for problem in some]
    if problems:
        advice = "Restore what has gone or changed. List what is new, and meant to be public for good, with --add."
        print(*problems, advice, sep="\n", file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
