"""Times the programs of NPBench and pyhpc-benchmarks, unedited, on NumPy, on ndfuse and as the suites' rewrites.

    python benches/suites NPBENCH_CHECKOUT PYHPC_CHECKOUT [NAME ...] [--device DEVICE]

The rewrites are those for CuPy if the device is CUDA's, and otherwise those for Numba, where that is installed.
Each engine has a fresh process for each program, and the engines take turns. Results are checked against NumPy's.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy

WORKER = Path(__file__).with_name("program.py")
# With these, glibc keeps freed memory, as ndfuse's pool does.
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 32), "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
# These would hold OpenBLAS to kernels that it did not choose.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass
class Program:
    suite: str
    checkout: Path
    name: str
    # The names of its sources, for each rival.
    rewrites: dict[str, list[str]]
    # The relative error, in the norm, that the suite allows.
    tolerance: float = 1e-5


@dataclass
class Timing:
    first: float
    best: float
    results: list[numpy.ndarray]


def list_programs(npbench: Path, pyhpc: Path) -> list[Program]:
    programs = []
    for path in sorted(npbench.glob("bench_info/*.json")):
        info = json.loads(path.read_text())["benchmark"]
        folder, prefix = npbench / "npbench/benchmarks" / info["relative_path"], f"{info['module_name']}_"
        rewrites = {
            rival: [source.stem.removeprefix(prefix) for source in sorted(folder.glob(f"{prefix}{pattern}.py"))]
            for rival, pattern in {"Numba": "numba_n*", "CuPy": "cupy"}.items()
        }
        programs.append(Program("npbench", npbench, path.stem, rewrites, info.get("norm_error", 1e-5)))
    return programs + [
        Program("pyhpc", pyhpc, path.parent.name, {"Numba": ["numba"], "CuPy": ["cupy"]})
        for path in sorted(pyhpc.glob("benchmarks/*/*_numpy.py"))
    ]


class Worker:
    """A process that makes its first call at once, and the others when it is told to."""

    def __init__(self, program: Program, source: str, options: argparse.Namespace, *runner: str, **settings: str):
        self.folder, self.timeout = tempfile.TemporaryDirectory(), options.timeout
        self.report, self.log = Path(self.folder.name, "report.npz"), Path(self.folder.name, "log")
        request = [program.suite, program.checkout, program.name, source, options.preset, options.seconds, self.report]
        command = [sys.executable, *runner, WORKER, *map(str, request)]
        environment = {name: value for name, value in os.environ.items() if name not in UNSET} | settings
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, env=environment, cwd=self.folder.name, **streams)
        self.deadline = time.monotonic() + options.timeout

    def wait_for_first_call(self) -> None:
        while not self.report.exists() and self.process.poll() is None:
            if time.monotonic() > self.deadline:
                self.process.kill()
            time.sleep(0.05)

    def finish(self) -> Timing:
        with self.folder, self.process:
            try:
                self.process.communicate(timeout=self.timeout)
            finally:
                self.process.kill()
            if self.process.returncode:
                raise subprocess.SubprocessError(self.log.read_text()[-400:])
            with numpy.load(self.report) as saved:
                times, *results = saved.values()
        return Timing(times[0], times.min(), results)


def agree(got: Timing, want: Timing, tolerance: float) -> bool:
    def is_close(ours: numpy.ndarray, theirs: numpy.ndarray) -> bool:
        return ours.shape == theirs.shape and (
            numpy.allclose(ours, theirs, equal_nan=True)
            or bool(numpy.linalg.norm(ours - theirs) < tolerance * numpy.linalg.norm(theirs))
        )

    return len(got.results) == len(want.results) and all(map(is_close, got.results, want.results))


def best_rewrite(program: Program, rival: str, options: argparse.Namespace, want: Timing) -> float | None:
    """Some rewrites fail to compile or give other results, and those do not count."""
    times, workers = [], [Worker(program, rewrite, options) for rewrite in program.rewrites[rival]]
    for worker in workers:
        worker.wait_for_first_call()
    for worker in workers:
        with contextlib.suppress(subprocess.SubprocessError):
            if agree(timing := worker.finish(), want, program.tolerance):
                times.append(timing.best)
    return min(times, default=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("npbench", type=Path, help="a checkout of github.com/spcl/npbench")
    parser.add_argument("pyhpc", type=Path, help="a checkout of github.com/dionhaefner/pyhpc-benchmarks")
    parser.add_argument("names", nargs="*", metavar="name", help="the programs to run; all by default")
    parser.add_argument("--preset", choices=["S", "M", "L"], default="M", help="the size of the inputs")
    parser.add_argument("--seconds", type=float, default=2, help="a program is called again until this has passed")
    parser.add_argument("--timeout", type=float, default=600, help="the seconds that one process may take")
    parser.add_argument("--device", default="cpu", help="ndfuse's device")
    parser.add_argument("--no-numba", action="store_true", help="leave out Numba, even if it is installed")
    parser.add_argument("--kept-memory", action="store_true", help="also time NumPy keeping the memory it frees")
    options = parser.parse_args()
    programs = list_programs(options.npbench.resolve(), options.pyhpc.resolve())
    for suite in "npbench", "pyhpc":
        if all(program.suite != suite for program in programs):
            parser.error(f"{getattr(options, suite)} holds no programs of {suite}")
    if unknown := set(options.names) - {program.name for program in programs}:
        parser.error(f"there is no program named {min(unknown)}")
    rival = "CuPy" if options.device.startswith("cuda") else "Numba"
    has_rival = importlib.util.find_spec(rival.lower()) is not None and not (rival == "Numba" and options.no_numba)

    print(f"| ms: best (first) | NumPy | {rival} | ndfuse | over NumPy |\n|---|---:|---:|---:|---:|")
    over_numpy, over_first, over_kept, over_rival, over_best, failures = {}, {}, {}, {}, {}, []
    for program in (program for program in programs if program.name in options.names or not options.names):
        try:
            want = Worker(program, "numpy", options).finish()
            got = Worker(program, "numpy", options, "-m", "ndfuse", NDFUSE_DEVICE=options.device).finish()
            if options.kept_memory:
                over_kept[program.name] = Worker(program, "numpy", options, **KEPT_MEMORY).finish().best / got.best
        except subprocess.SubprocessError as error:
            failures.append(f"{program.name}: {error}")
            continue
        if not agree(got, want, program.tolerance):
            failures.append(f"{program.name}: the results differ from NumPy's")
        rewrite = best_rewrite(program, rival, options, want) if has_rival else None
        over_numpy[program.name], over_first[program.name] = want.best / got.best, want.first / got.first
        over_best[program.name] = min(want.best, rewrite or want.best) / got.best
        if rewrite:
            over_rival[program.name] = rewrite / got.best
        theirs, ours = (f"{timing.best * 1e3:.2f} ({timing.first * 1e3:.0f})" for timing in (want, got))
        rewritten = f"{rewrite * 1e3:.2f}" if rewrite else ""
        print(f"| {program.name} | {theirs} | {rewritten} | {ours} | {want.best / got.best:.2f}x |", flush=True)
    means = {"NumPy": over_numpy, "NumPy's first call": over_first, "NumPy with kept memory": over_kept}
    means |= {rival: over_rival, f"the faster of NumPy and {rival}": over_best if has_rival else {}}
    for title, ratios in means.items():
        if ratios:
            mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
            print(f"\nOver {title}: {mean:.2f}x on {len(ratios)} programs, and {ratios[worst]:.2f}x on {worst}.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
