"""What each run of `--compare` leaves behind: when it ended, its arrays, and whether it drew unseeded numbers.

Run as a script, this file is the run on NumPy. So it imports nothing of ndfuse, which would change that process.
"""

import atexit
import builtins
import collections
import importlib.machinery
import importlib.util
import json
import os
import pkgutil
import random
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

# The files in a run's folder.
SUMMARY, ARRAYS = "summary.json", "arrays.npy"

_now = time.monotonic


def save_at_exit(folder: str, finish: Callable[[], dict[str, Any]]) -> None:
    """`finish` completes pending work, and returns more for the summary."""
    process, variables = os.getpid(), vars(sys.modules["__main__"])

    def save() -> None:
        if os.getpid() != process:
            return
        try:
            summary = finish() | {"ended": _now()}
            summary["arrays"] = _save_arrays(variables, os.path.join(folder, ARRAYS))
        except Exception as error:
            summary = {"failure": f"{type(error).__name__}: {error}"}
        with open(os.path.join(folder, SUMMARY), "w") as file:
            json.dump(summary, file)

    atexit.register(save)


def _save_arrays(variables: dict[str, Any], path: str) -> dict[str, int | None]:
    """Return each array's offset in the file, or `None` for one of Python objects."""
    import numpy

    native, masked = sys.modules.get("ndfuse._native"), sys.modules.get("numpy.ma")
    kinds = (numpy.ndarray, numpy.generic, *([native.ndarray] if native else []))
    offsets: dict[str, int | None] = {}
    with open(path, "wb") as file:
        for name, value in _within(variables, kinds):
            parts = {name: value}
            if masked and isinstance(value, masked.MaskedArray):
                # What lies under a mask means nothing.
                parts = {name: value.filled(), f"{name}.mask": masked.getmaskarray(value)}
            for label, part in parts.items():
                array = numpy.asarray(part)
                offsets[label] = None if array.dtype.hasobject else file.tell()
                if not array.dtype.hasobject:
                    numpy.save(file, array, allow_pickle=False)
    return offsets


def _within(variables: dict[str, Any], kinds: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    """Yield the values of these kinds, each with an expression for it."""
    waiting = collections.deque(item for item in list(variables.items()) if not str(item[0]).startswith("__"))
    wanted, seen = (*kinds, list, tuple, dict), set()
    while waiting:
        name, value = waiting.popleft()
        if issubclass(type(value), kinds):
            yield name, value
        elif issubclass(type(value), wanted) and id(value) not in seen:
            seen.add(id(value))
            for at, (key, item) in enumerate(list(value.items()) if isinstance(value, dict) else enumerate(value)):
                if issubclass(type(item), wanted):
                    # An address is another in each run.
                    waiting.append((f"{name}[{f'key number {at}' if ' at 0x' in repr(key) else repr(key)}]", item))


def _watch_draws() -> Callable[[], str | None]:
    """Return what names a source of random numbers that the program has used without a seed."""
    module: Any = random
    entropy, seed, state = module._urandom, random.seed, random.getstate()
    places: list[str] = []
    seeds = [None]

    # NumPy's generators get their entropy through this function.
    def noted_entropy(count: int) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__name__") in ("random", "secrets"):
            frame = frame.f_back
        # NumPy seeds its global generator as it is imported, whether or not anything is drawn.
        if frame and not places and not frame.f_code.co_filename.startswith("<frozen "):
            places.append(f"a generator that was made at {frame.f_code.co_filename}:{frame.f_lineno}")
        return entropy(count)

    def noted_seed(a: Any = None, version: int = 2) -> None:
        seeds[0] = a
        seed(a, version)

    def unseeded() -> str | None:
        if numpys := sys.modules.get("numpy.random"):
            bits = numpys.get_bit_generator()
            # `numpy.random.seed` discards the sequence that the generator started from.
            if type(bits) is numpys.MT19937 and bits.seed_seq is not None:
                fresh = numpys.MT19937(bits.seed_seq)
                if (bits.random_raw(4) != fresh.random_raw(4)).any():
                    return "numpy.random"
        if seeds[0] is None and random.getstate() != state:
            return "the module random"
        return places[0] if places else None

    module._urandom, module.seed = noted_entropy, noted_seed
    return unseeded


def _run_on_numpy(folder: str, mode: str, target: str, *arguments: str) -> None:
    """Start the program as `python` would. `mode` is "-m", "-c", "-", or "" for a path."""
    unseeded, run_module = _watch_draws(), vars(runpy)["_run_module_as_main"]

    def finish() -> dict[str, Any]:
        ndfuse = sys.modules.get("ndfuse")
        return {"unseeded": unseeded(), "kernels": ndfuse.stats()["kernels"] if ndfuse else 0}

    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    save_at_exit(folder, finish)
    sys.argv[:] = [mode or target, *arguments]
    path = os.path.abspath(target)
    holds_modules = not mode and pkgutil.get_importer(path) is not None
    if not sys.flags.safe_path:
        sys.path[0] = {"-m": os.getcwd(), "": os.path.dirname(os.path.realpath(path))}.get(mode, "")
    if mode == "-m":
        run_module(target)
    elif holds_modules:
        sys.path[: not sys.flags.safe_path] = [path]
        run_module("__main__", False)
    elif mode == "-c":
        exec(compile(target, "<string>", "exec"), vars(main))
    else:
        main.__file__ = "<stdin>" if mode else path
        with open(0 if mode else path, "rb", closefd=not mode) as file:
            source = file.read()
        is_compiled = source.startswith(importlib.util.MAGIC_NUMBER)
        loader = importlib.machinery.SourcelessFileLoader("__main__", path)
        code: Any = loader.get_code("__main__") if is_compiled else compile(source, main.__file__, "exec")
        exec(code, vars(main))


if __name__ == "__main__":
    _run_on_numpy(*sys.argv[1:])
