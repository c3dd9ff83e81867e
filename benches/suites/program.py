"""Times one program of an outside suite, and saves the times and a sample of its results. It is plain NumPy."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

PYHPC_SIZES = {"S": 1 << 16, "M": 1 << 20, "L": 1 << 22}
SAMPLE = 100_000

# A function, its arguments, and the places among those of the arrays that it leaves results in.
Call = tuple[Callable[..., Any], list[Any], list[int]]


def from_npbench(checkout: Path, name: str, source: str, preset: str) -> Call:
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
    module = ".".join(["npbench.benchmarks", *info["relative_path"].split("/"), info["module_name"]])
    values = dict(info["parameters"][preset])
    # Some programs draw their inputs without a seed.
    np.random.seed(0)
    if setup := info.get("init"):
        made = getattr(importlib.import_module(module), setup["func_name"])(*(values[n] for n in setup["input_args"]))
        values.update(zip(setup["output_args"], made if len(setup["output_args"]) > 1 else [made], strict=True))
    function, names = getattr(importlib.import_module(f"{module}_{source}"), info["func_name"]), info["input_args"]
    return function, [values[n] for n in names], [names.index(n) for n in info["output_args"] if n in names]


def from_pyhpc(checkout: Path, name: str, source: str, preset: str) -> Call:
    call = importlib.import_module(f"benchmarks.{name}").get_callable(source, PYHPC_SIZES[preset])
    return call.func, list(call.args), []


def finish() -> None:
    if "ndfuse" in sys.modules:
        sys.modules["ndfuse"].flush()
    if "cupy" in sys.modules:
        sys.modules["cupy"].cuda.Device().synchronize()


def copied(value: Any, source: str) -> Any:
    """Return an argument for one call. An array is copied, to where the source computes."""
    if source == "cupy":
        cupy = importlib.import_module("cupy")
        return cupy.array(value) if isinstance(value, (np.ndarray, cupy.ndarray)) else value
    return np.copy(value) if isinstance(value, np.ndarray) else value


def sample(result: Any) -> Any:
    flat = np.ravel(result.get() if type(result).__module__.startswith("cupy") else result)
    return flat[:: max(1, flat.size // SAMPLE) | 1].astype(complex)


def main() -> None:
    suite, checkout, name, source, preset, seconds, report = sys.argv[1:]
    sys.path.insert(0, checkout)
    function, given, outputs = {"npbench": from_npbench, "pyhpc": from_pyhpc}[suite](
        Path(checkout), name, source, preset
    )
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < float(seconds) and len(times) < 10):
        returned, arguments = None, [copied(value, source) for value in given]
        finish()
        start = time.perf_counter()
        returned = function(*arguments)
        finish()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            # Several rewrites may compile at once, so the later calls wait until the input is closed.
            Path(report).touch()
            sys.stdin.read()
    results = [] if returned is None else list(returned) if isinstance(returned, tuple) else [returned]
    np.savez(report, times, *map(sample, results + [arguments[place] for place in outputs]))


if __name__ == "__main__":
    main()
