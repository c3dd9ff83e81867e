"""Times a program on several engines, which take turns so that a change in the machine's speed meets them all."""

import math
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

#: The first and the best time. It is empty if the program has no version for the engine.
Timing = dict[str, float]

CALLS = 8
FEWEST_CALLS = 2

# Runs `_measure` without importing ndfuse, which would change how fast NumPy is in that process.
MEASURE_APART = """
import runpy, sys, types
package = sys.modules["ndfuse_bench"] = types.ModuleType("ndfuse_bench")
package.__path__ = [sys.argv.pop(1)]
runpy.run_module("ndfuse_bench._measure", run_name="__main__")
"""


class Contestant:
    """One program on one engine, in a process of its own. It is stopped once it has been waited for too long."""

    def __init__(self, engine: str, name: str, stack: ExitStack, most_seconds: float) -> None:
        self.label = f"{name} failed on {engine}"
        self.seconds: list[float] = []
        self.most_seconds, self.waited, self.is_late = most_seconds, 0.0, False
        self.errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-c", MEASURE_APART, os.path.dirname(__file__), engine, name]
        pipe = subprocess.PIPE
        self.child = stack.enter_context(subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=self.errors))

    def listen(self) -> bytes:
        """The next answer, which is empty once the process has ended."""
        assert self.child.stdout
        start, patience = time.monotonic(), max(0, self.most_seconds - self.waited)
        if not select.select([self.child.stdout], [], [], patience if math.isfinite(patience) else None)[0]:
            self.is_late = True
            self.child.kill()
        answer = b"" if self.is_late else self.child.stdout.readline()
        if not answer:
            self.child.wait()
        self.waited += time.monotonic() - start
        return answer

    def take_turn(self) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):
            self.child.stdin.write(b"\n")
        if answer := self.listen():
            self.seconds.append(float(answer))

    def start_check(self) -> None:
        assert self.child.stdin
        self.child.stdin.close()

    def finish(self) -> Timing | None:
        self.listen()
        if self.is_late or self.child.returncode:
            self.errors.seek(0)
            cause = self.errors.read()[-1000:].decode(errors="replace")
            if self.is_late:
                cause = f"it was stopped after {self.most_seconds:.1f} s, its share of the time"
            print(f"{self.label}:\n{cause}", file=sys.stderr)
            return None
        return {"first": self.seconds[0], "best": min(self.seconds[1:])} if self.seconds else {}


def measure(
    engines: Sequence[str], name: str, share: float = math.inf, most_seconds: float = math.inf
) -> dict[str, Timing | None]:
    """Each engine's times, or `None` where it failed or gave a wrong result.

    Engines make fewer calls so as to take `share` seconds together, and are stopped before they take `most_seconds`.
    """
    with ExitStack() as stack:
        contestants = [Contestant(engine, name, stack, most_seconds / len(engines)) for engine in engines]
        # They start up together, and check their results together. No clock runs meanwhile.
        for contestant in contestants:
            contestant.listen()
        for call in range(CALLS):
            for contestant in contestants:
                if call < FEWEST_CALLS or contestant.waited < share / len(engines):
                    contestant.take_turn()
        for contestant in contestants:
            contestant.start_check()
        return {engine: contestant.finish() for engine, contestant in zip(engines, contestants, strict=True)}
