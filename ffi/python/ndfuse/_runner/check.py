"""`python -m ndfuse --check`: recording the program, and repeating it beside the reference when it ends."""

import contextlib
import linecache
import os
import signal
import sys
import tempfile
from collections.abc import Callable

from .._native import Check, flush
from .command_line import refuse


def checked(run: Callable[[], object]) -> Callable[[], None]:
    """Start recording, and return what runs the program and then checks it."""
    try:
        # The open file outlives its name, so nothing is left behind however the process ends.
        with tempfile.TemporaryDirectory(prefix="ndfuse-check-") as folder:
            check = Check(os.path.join(folder, "run.ndb"))
    except (OSError, ValueError) as error:
        refuse(f"--check cannot record the run: {error}")
    process = os.getpid()

    def finish() -> int:
        return _report(check) if os.getpid() == process else 0

    def run_and_check() -> None:
        try:
            run()
        except (Exception, SystemExit) as error:
            # A program that fails keeps its own status.
            status = finish()
            if not (status and isinstance(error, SystemExit) and error.code in (None, 0)):
                raise
        else:
            status = finish()
        if status:
            raise SystemExit(status)

    return run_and_check


def _report(check: Check) -> int:
    # What the program left pending would otherwise run in the midst of the repeat.
    with contextlib.suppress(Exception):
        flush()
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
    # Python's own handler would wait for the end of the repeat.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    reports = check.finish()
    signal.signal(signal.SIGINT, signal.SIG_DFL if handler is None else handler)
    for _status, text, origin in reports:
        first, _, rest = text.partition("\n")
        source = linecache.getline(*origin).strip() if origin else ""
        print(f"ndfuse: {first}\n" + (f"    {source}\n" if source else "") + rest, end="", file=sys.__stderr__)
    return max(status for status, _, _ in reports)
