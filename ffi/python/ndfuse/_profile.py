"""`ndfuse.profile` and `ndfuse.explain`."""

import functools
import inspect
import json
import linecache
import os
import sys
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, overload

from . import _native

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Path = str | os.PathLike[str]


class Profile:
    """A profile of all threads and devices, from `ndfuse.profile`. Once it has ended, it prints as a table."""

    def __init__(self, files: tuple[_Path, ...], flush: bool) -> None:
        self._files = [_checked(file) for file in files]
        self._flushes = flush
        self._is_idle = threading.Lock()
        self._session: _native.ProfileSession | None = None
        self._finished: _native.ProfileReport | None = None

    def __enter__(self) -> Self:
        if self._session is not None:
            raise RuntimeError("this profile is already running; another ndfuse.profile() may run inside it")
        from ._sampling import Sampling

        self._flush()
        self._process = os.getpid()
        self._earlier_loops = _native.hot_loops()
        self._sampling = Sampling()
        self._session = _native.ProfileSession()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        session, self._session = self._session, None
        if session is None:
            raise RuntimeError("this profile is not running")
        try:
            if kind is None:
                self._flush()
        finally:
            self._sampling.stop()
            loops = [_described(loop) for loop in _native.hot_loops() if loop not in self._earlier_loops]
            self._finished = session.stop(lambda file: "".join(linecache.getlines(file)), self._sampling.found, loops)
            # A child of a fork would write over its parent's report.
            for file in self._files if os.getpid() == self._process else ():
                self.save(file)

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        """Profile each call, and report to the files, or else to standard error. Calls inside one are part of it."""
        kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            raise TypeError("a call of a generator or a coroutine runs nothing: use `with ndfuse.profile()` inside it")

        @functools.wraps(function)
        def profiled(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            if not self._is_idle.acquire(blocking=False):
                return function(*arguments, **keywords)
            self._finished = None
            try:
                with self:
                    return function(*arguments, **keywords)
            finally:
                self._is_idle.release()
                if not self._files:
                    self._print()

        return profiled

    def data(self) -> dict[str, Any]:
        """Return all that the JSON file would hold."""
        found: dict[str, Any] = json.loads(self._render(".json"))
        return found

    def save(self, file: _Path) -> None:
        """Write the report, in the form that the name's end tells: .txt, .json, .trace.json or .html."""
        text = self._render(os.fsdecode(file))
        _native.check_profile_name(os.fsdecode(file))
        with open(file, "w", encoding="utf-8") as output:
            output.write(text)

    def __repr__(self) -> str:
        if self._session is None and self._finished is not None:
            return self._render(".txt").rstrip()
        return f"<ndfuse.profile that {'has not started' if self._session is None else 'is running'}>"

    def _flush(self) -> None:
        if self._flushes:
            _native.flush_for_profile(_native.flush)

    def _render(self, name: str) -> str:
        if self._session is not None or self._finished is None:
            raise RuntimeError("a profile has its report only after its `with` block has ended")
        return self._finished.render(name)

    def _print(self) -> None:
        if self._finished is not None and os.getpid() == self._process and sys.stderr is not None:
            print(self, file=sys.stderr)


def _described(loop: "_native.HotLoop") -> str:
    name, notes = f"The loop at {os.path.basename(loop['file'])}:{loop['line']}", loop["notes"]
    if not loop["is_compiled"]:
        return f"{name} is left to Python at line {notes[0][0]}, because {notes[0][1]}."
    threads = ", and has run on several threads" if loop["batches"] else ""
    steps = "".join(f" Python runs line {line}, because {reason}." for line, reason in notes)
    return f"{name} was compiled in {1000 * loop['compile_seconds']:.1f} ms{threads}.{steps}"


def _checked(file: _Path) -> str:
    """Return the whole path. A mistake in it is better known before the run than after."""
    path = os.path.abspath(os.fsdecode(file))
    _native.check_profile_name(path)
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK):
        raise OSError(f"cannot write a profile to {path!r}: its folder is missing, or it may not be written")
    return path


@overload
def profile(function: Callable[_Parameters, _Result], /, *, flush: bool = True) -> Callable[_Parameters, _Result]: ...
@overload
def profile(*files: _Path, flush: bool = True) -> Profile: ...
def profile(*files: Any, flush: bool = True) -> Any:
    """Time the kernels, compilations, transfers and fallbacks of a `with` block, or of a decorated function.

        with ndfuse.profile() as p:
            ...
        print(p)

    At the end the report is written to `files`, whose names end in .txt, .json, .trace.json or .html. With `flush`,
    pending work is finished at both ends, so that the profile has the work that was recorded inside it.
    """
    if len(files) == 1 and callable(files[0]):
        return Profile((), flush)(files[0])
    return Profile(files, flush)


class _Text(str):
    """A string that a prompt shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def explain(array: Any) -> str:
    """Return the bytecode that a read of the array would run, its kernels and their code. Nothing is run or changed."""
    return _Text(_native.explain(array).rstrip())
