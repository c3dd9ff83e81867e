"""`python -m ndfuse --compare`: running the program on ndfuse and then on NumPy, each in a process of its own."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from .._native import flush, stats
from . import final_state
from .command_line import Request, refuse
from .comparison import Run, report

# Set only in the run on ndfuse, which has the same command line as the process that starts it.
_FOLDER_VARIABLE = "_NDFUSE_COMPARED_IN"
_STARTED = "started"
_CHUNK = 1 << 16


def run_both_and_exit(request: Request) -> None:
    """This returns only in the run on ndfuse."""
    if _FOLDER_VARIABLE in os.environ:
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(prefix="ndfuse-compare-") as folder:
            status = _compare(request, Path(folder))
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except OSError as error:
        refuse(f"--compare could not finish: {error}")
    raise SystemExit(status)


def watched(run: Callable[[], object]) -> Callable[[], object]:
    """Have the run on ndfuse leave its final state."""
    folder = os.environ.pop(_FOLDER_VARIABLE)
    Path(folder, _STARTED).write_bytes(os.fsencode(vars(sys.modules["__main__"]).get("__file__", "")))

    def finish() -> dict[str, Any]:
        flush()
        return {"kernels": stats()["kernels"]}

    final_state.save_at_exit(folder, finish)
    return run


def _compare(request: Request, folder: Path) -> int:
    arguments, target = sys.argv[1:], request.target
    if not request.mode and Path(target).is_fifo():
        # A pipe can be read only once.
        (copy := folder / "program.py").write_bytes(Path(target).read_bytes())
        arguments[-1 - len(request.arguments)] = target = str(copy)
    python = [sys.executable, *vars(subprocess)["_args_from_interpreter_flags"](), *(["-u"] if os.isatty(1) else [])]
    # Sets of strings then have one order in both runs.
    environment = {"PYTHONHASHSEED": str(random.randrange(1, 1 << 32)), **os.environ}
    given, ours, numpys = _SharedInput(folder / "input"), folder / "ndfuse", folder / "numpy"

    command = [*python, "-m", "ndfuse", *arguments]
    on_ndfuse = _run(command, environment | {_FOLDER_VARIABLE: str(ours)}, given, ours, is_shown=True)
    if not (ours / _STARTED).exists():
        # The runner has said why it refused.
        return 2
    if not request.mode and not os.path.exists(target):
        target = os.fsdecode((ours / _STARTED).read_bytes())
    command = [*python, final_state.__file__, str(numpys), request.mode, target, *request.arguments]
    return report(_run(command, environment, given, numpys, is_shown=False), on_ndfuse)


def _run(command: list[str], environment: dict[str, str], given: "_SharedInput", folder: Path, is_shown: bool) -> Run:
    folder.mkdir()
    with open(folder / "output", "wb") as output, open(folder / "errors", "wb") as errors:
        start, pipe = time.monotonic(), subprocess.PIPE
        process = subprocess.Popen(
            command, 0, env=environment, stdin=pipe, stdout=pipe, stderr=None if is_shown else errors
        )
        try:
            assert process.stdin and process.stdout
            threading.Thread(target=given.feed, args=[process.stdin], daemon=True).start()
            with process.stdout:
                while chunk := process.stdout.read(_CHUNK):
                    output.write(chunk)
                    if is_shown:
                        _write(1, chunk)
            process.wait()
        except BaseException as error:
            # The terminal has sent Ctrl-C to the program too, which may have something to save.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1 if isinstance(error, KeyboardInterrupt) else 0)
            process.terminate()
            process.wait()
            raise
    end, saved = time.monotonic(), folder / final_state.SUMMARY
    unsaved = {"failure": "it ended without Python's clean-up"}
    summary: dict[str, Any] = json.loads(saved.read_text()) if saved.exists() else unsaved
    seconds = summary.get("ended", end) - start
    return Run(process.returncode, seconds, summary, folder / "output", folder / "errors", folder / final_state.ARRAYS)


def _write(descriptor: int, data: bytes) -> bool:
    """Return whether anything still reads."""
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except OSError:
        return False
    return True


class _SharedInput:
    """Standard input, kept as it comes. It is not read to its end first, since a terminal or a pipe may have none."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._length, self._has_ended, self._reading = 0, False, threading.Lock()

    def feed(self, pipe: IO[bytes]) -> None:
        # A job in the background then finds no input on the terminal, where it would be stopped.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
        with pipe:
            offset = 0
            while (chunk := self._from(offset)) and _write(pipe.fileno(), chunk):
                offset += len(chunk)

    def _from(self, offset: int) -> bytes:
        # The first run's thread may still be waiting for input, with the lock.
        if offset == self._length:
            with self._reading:
                if offset == self._length and not self._has_ended:
                    with contextlib.suppress(OSError):
                        chunk = os.read(0, _CHUNK)
                        with open(self._path, "ab") as kept:
                            kept.write(chunk)
                        self._length += len(chunk)
                    self._has_ended = offset == self._length
        # The folder may be gone by the time that a thread which waited for input gets here.
        with contextlib.suppress(OSError), open(self._path, "rb") as kept:
            kept.seek(offset)
            return kept.read(min(_CHUNK, self._length - offset))
        return b""
