"""Keeps ndfuse's frames out of the traceback with which a program ends."""

import sys
from collections.abc import Callable
from types import TracebackType

from .._ownership import Owner, owner_of_file


def run_as_main(run: Callable[[], object]) -> None:
    """An exception is left to the interpreter, which knows the exit status, but is shown without ndfuse's frames."""
    try:
        run()
    except SystemExit:
        raise
    except BaseException as error:
        _drop_our_frames(error, set())
        show, traceback = sys.excepthook, error.__traceback__

        def show_once(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
            sys.excepthook, sys.last_traceback = show, traceback
            show(kind, value.with_traceback(traceback), traceback)

        sys.excepthook = show_once
        raise


def _drop_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    entries, entry = [], error.__traceback__
    while entry is not None:
        if owner_of_file(entry.tb_frame.f_code.co_filename) is not Owner.NDFUSE:
            entries.append(entry)
        entry = entry.tb_next
    for kept in reversed(entries):
        kept.tb_next, entry = entry, kept
    error.__traceback__ = entry
    for other in (error.__cause__, error.__context__, *(error.exceptions if isinstance(error, ExceptionGroup) else ())):
        _drop_our_frames(other, seen)
