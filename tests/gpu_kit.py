"""Runs the conformance suite, the GPU tests and the benchmark on one device, and writes one report.

It goes on past failures, and stops whatever is still running when its time is up. It needs NumPy, and on CUDA also
CuPy. The exit status is 0 only if everything ran and passed.
"""

import argparse
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

HERE = Path(__file__).resolve().parent
TITLE = "# ndfuse on a GPU\n"
COMMAND = ["-c", "import sys; from ndfuse._command import main; sys.exit(main())"]
DESCRIBE = """
import importlib.metadata, os, platform, numpy, ndfuse
ndfuse.configure(log="info")
print(platform.platform(), "with", len(os.sched_getaffinity(0)), "processors, Python", platform.python_version())
print("ndfuse", importlib.metadata.version("ndfuse"), "and NumPy", numpy.__version__)
assert ndfuse.arange(100_000).sum() == 4_999_950_000
"""
DESCRIBE_CUPY = "import cupy; cupy.show_config(); assert cupy.arange(5).sum() == 10"

# For each device, the test files and what selects its tests in each.
ON_ANY = ("gpu", "kernels", "random_programs", "profile", "elementwise")
TESTS = {
    "cuda0": {"sharing_gpu": ""} | dict.fromkeys((*ON_ANY, "gpu_functions", "addresses", "pool", "check"), "cuda0"),
    "opencl0:0": dict.fromkeys(ON_ANY, "opencl0:0"),
}

# A fault on a GPU spoils its process, so each process has few cases. Each also holds a context in the GPU's memory.
CASES_IN_A_PROCESS = 6
MOST_PROCESSES = 8
# The parts of the whole time by which the checks must end, and the benchmark should.
CHECKS_END, BENCHMARK_ENDS = 0.45, 0.98
MOST_CHARACTERS_SHOWN = 12_000


@dataclass(frozen=True)
class Outcome:
    #: `None` if it was stopped or never began.
    status: int | None
    output: str

    @property
    def verdict(self) -> str:
        return {0: "passed", None: "out of time"}.get(self.status, f"FAILED with status {self.status}")


class Runner:
    """Runs Python in other processes, with the packages of this folder and with empty kernel caches."""

    def __init__(self, device: str, scratch: Path) -> None:
        self.scratch, self.interrupted = scratch, threading.Event()
        kept = {k: v for k, v in os.environ.items() if not k.startswith("NDFUSE_") or k == "NDFUSE_NVIDIA_WHEELS"}
        self.environment = kept | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE / "packages"), os.environ.get("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "NDFUSE_DEVICE": device,
        }

    def run(self, arguments: Sequence[str], deadline: float, cache: str = "checks") -> Outcome:
        def has_time() -> bool:
            return time.monotonic() < deadline and not self.interrupted.is_set()

        if not has_time():
            return Outcome(None, "")
        caches = {name: str(self.scratch / cache) for name in ("XDG_CACHE_HOME", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")}
        with tempfile.TemporaryFile() as output:
            child = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self.environment | caches,
                start_new_session=True,
            )
            while (status := child.poll()) is None and has_time():
                time.sleep(0.02)
            if status is None:
                os.killpg(child.pid, signal.SIGKILL)
                # A process that is stuck in a driver may not die.
                with suppress(subprocess.TimeoutExpired):
                    child.wait(2)
            output.seek(0)
            return Outcome(status, output.read().decode(errors="replace").strip())


class Report:
    """Each part is written as soon as it is known, so a run that is killed leaves what it had."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.problems = file, list[str]()

    def write(self, text: str) -> None:
        for stream in (self.file, sys.stdout):
            print(text, file=stream, flush=True)

    def add(self, name: str, outcome: Outcome) -> None:
        if outcome.status != 0:
            self.problems.append(f"{name}: {outcome.verdict}")
        text, half = outcome.output, MOST_CHARACTERS_SHOWN // 2
        if len(text) > MOST_CHARACTERS_SHOWN:
            text = f"{text[:half]}\n[...]\n{text[-half:]}"
        self.write(f"## {name}: {outcome.verdict}\n" + (f"\n```\n{text}\n```\n" if text else ""))


def summarise_conformance(batches: Sequence[Sequence[str]], outcomes: Sequence[Outcome]) -> Outcome:
    passed, late, details = 0, list[str](), list[str]()
    for names, outcome in zip(batches, outcomes, strict=True):
        if outcome.status is None:
            late += names
        elif re.search(r"(?m)^\S+: \d+ of \d+ cases passed", outcome.output):
            passed += len(set(names).difference(re.findall(r"(?m)^FAILED (\S+)", outcome.output)))
        if outcome.status:
            details.append(f"{', '.join(names)}: {outcome.verdict}\n{outcome.output}")
    lines = [f"{passed} of {sum(map(len, batches))} cases passed", *details]
    if late:
        lines.append(f"{len(late)} were not finished: {', '.join(late)}")
    return Outcome(1 if details else None if late else 0, "\n\n".join(lines))


def run_checks(runner: Runner, report: Report, device: str, deadline: float) -> None:
    listed = runner.run([*COMMAND, "conformance", "--list"], deadline)
    names = listed.output.split() if listed.status == 0 else []
    count = -(-len(names) // CASES_IN_A_PROCESS)
    # Every batch has cases of several kinds, so a run that is cut short has still tried each kind.
    batches = [names[first::count] for first in range(count)]
    cases = [(*COMMAND, "conformance", "--only", ",".join(batch)) for batch in batches]
    pytest = ("-m", "pytest", "-q", "-rs", "--tb=short", "-p", "no:cacheprovider")
    tests = {name: (*pytest, str(HERE / f"python/test_{name}.py"), "-k", only) for name, only in TESTS[device].items()}
    jobs = filter(None, itertools.chain(*itertools.zip_longest(cases, tests.values())))
    with ThreadPoolExecutor(min(MOST_PROCESSES, len(os.sched_getaffinity(0)))) as pool:
        started = {job: pool.submit(runner.run, job, deadline) for job in jobs}
        for name, job in tests.items():
            report.add(f"test_{name}.py", started[job].result())
        outcomes = [started[job].result() for job in cases]
    report.add("Conformance", summarise_conformance(batches, outcomes) if names else listed)


def run_all(runner: Runner, report: Report, device: str, seconds: float) -> None:
    start = time.monotonic()
    report.write(TITLE)
    report.add(f"Starting {device}", runner.run(["-c", DESCRIBE], start + seconds * CHECKS_END / 3))
    if device.startswith("cuda"):
        report.add("Starting CuPy", runner.run(["-c", DESCRIBE_CUPY], start + seconds * CHECKS_END / 2))
    run_checks(runner, report, device, start + seconds * CHECKS_END)
    left = start + seconds * BENCHMARK_ENDS - time.monotonic()
    benchmark = ["-m", "ndfuse.bench", f"--seconds={left}"]
    report.add("Benchmark", runner.run(benchmark, start + seconds, cache="benchmark"))
    summary = "\n".join(f"- {problem}" for problem in report.problems) or "Everything passed."
    report.write(f"## Summary, after {time.monotonic() - start:.0f} s\n\n{summary}")


def open_report(path: Path) -> TextIO:
    if path.is_file():
        with path.open("rb") as older:
            if older.read(len(TITLE)) not in (b"", TITLE.encode()):
                raise FileExistsError("it exists and is not a report, so it is not replaced")
    return path.open("w", encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=TESTS, default="cuda0", help="default: %(default)s")
    parser.add_argument("--report", type=Path, default="report.md", metavar="FILE", help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=510, help="the most that it takes (default: %(default)s)")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error(f"--seconds must be above 0, not {options.seconds}")
    try:
        file = open_report(options.report)
    except OSError as error:
        parser.error(f"cannot write '{options.report}': {error}")
    with file, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        runner, report = Runner(options.device, Path(scratch)), Report(file)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: runner.interrupted.set())
        run_all(runner, report, options.device, options.seconds)
    return int(bool(report.problems))


if __name__ == "__main__":
    sys.exit(main())
