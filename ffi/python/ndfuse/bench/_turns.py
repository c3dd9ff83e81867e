"""Times a program on several engines, which take turns so that a change in the machine's speed meets them all."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

#: The first and the best time. It is empty if the program has no version for the engine.
Timing = dict[str, float]

CALLS = 8

# Runs `_measure` without importing ndfuse, which would change how fast NumPy is in that process.
MEASURE_APART = """
import runpy, sys, types
package = sys.modules["ndfuse_bench"] = types.ModuleType("ndfuse_bench")
package.__path__ = [sys.argv.pop(1)]
runpy.run_module("ndfuse_bench._measure", run_name="__main__")
"""


class Contestant:
    """One program on one engine, in a process of its own that starts with its first turn."""

    def __init__(self, engine: str, name: str, stack: ExitStack) -> None:
        self.label = f"{name} failed on {engine}"
        self.seconds: list[float] = []
        self.errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-c", MEASURE_APART, os.path.dirname(__file__), engine, name]
        pipe = subprocess.PIPE
        self.child = stack.enter_context(subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=self.errors))
        self.take_turn()

    def take_turn(self) -> None:
        assert self.child.stdin and self.child.stdout
        with suppress(BrokenPipeError):
            self.child.stdin.write(b"\n")
        if answer := self.child.stdout.readline():
            self.seconds.append(float(answer))
        else:
            self.child.wait()

    def finish(self) -> Timing | None:
        self.child.communicate()
        if self.child.returncode:
            self.errors.seek(0)
            print(f"{self.label}:\n{self.errors.read()[-1000:].decode(errors='replace')}", file=sys.stderr)
            return None
        return {"first": self.seconds[0], "best": min(self.seconds[1:])} if self.seconds else {}


def measure(engines: Sequence[str], name: str) -> dict[str, Timing | None]:
    """Each engine's times, or `None` where it failed or gave a wrong result."""
    with ExitStack() as stack:
        contestants = {engine: Contestant(engine, name, stack) for engine in engines}
        for _ in range(CALLS - 1):
            for contestant in contestants.values():
                contestant.take_turn()
        return {engine: contestant.finish() for engine, contestant in contestants.items()}
