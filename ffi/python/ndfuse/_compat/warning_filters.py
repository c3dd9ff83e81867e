"""Gives a pending operation's floating-point warnings before anything could tell that they are late.

That is before the filters change, before a recorded list of warnings is read, and before the process ends.
"""

import atexit
import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

from .._native import evaluate, is_another_thread_working, set_warnings_raise, take_recorded_mark, wait_for_devices
from .hooks import when_imported

# The methods of `list` that look at the items or remove some.
_READERS = """
    __add__ __contains__ __delitem__ __eq__ __getitem__ __iter__ __len__ __ne__ __repr__ __reversed__ __setitem__
    clear copy count index pop remove
"""


class _Recorded(list[Any]):
    """A list of warnings that is complete whenever it is read. New ones arrive in `arrivals`, or in the list itself."""

    def __init__(self, arrivals: list[Any]) -> None:
        self.arrivals, self.is_open = arrivals, True

    def complete(self) -> None:
        if self.is_open:
            evaluate()
        self.extend(self.arrivals)
        self.arrivals.clear()

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.copy(),)


def _completing(read: Callable[..., Any]) -> Callable[..., Any]:
    def complete_and_read(self: _Recorded, /, *arguments: Any) -> Any:
        self.complete()
        return read(self, *arguments)

    return complete_and_read


def _between_filters(change: Callable[..., Any]) -> Any:
    @functools.wraps(change)
    def evaluate_and_change(*arguments: Any, **keywords: Any) -> Any:
        try:
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("ndfuse.") and take_recorded_mark():
                evaluate()
        finally:
            result = change(*arguments, **keywords)
            set_warnings_raise(_may_raise())
        return result

    return evaluate_and_change


def _may_raise() -> bool:
    """While a filter could turn a `RuntimeWarning` into an error, each operation must finish at its own line."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category) and (action == "error" or not (message or module or line)):
            return action == "error"
    return False


def _keep(block: Any, arrivals: list[Any]) -> _Recorded:
    """Return the list that a block hands to the program."""
    recorded = _Recorded(arrivals)
    vars(block).setdefault("_ndfuse_lists", []).append(recorded)
    return recorded


def _follow_block(kind: Any, entered: Callable[[Any, Any], Any]) -> None:
    """Follow a context manager that changes the filters. `entered` turns what it gives into what the program gets."""
    enter, leave = kind.__enter__, kind.__exit__

    @functools.wraps(enter)
    def enter_block(block: Any) -> Any:
        return entered(block, enter(block))

    @functools.wraps(leave)
    def leave_block(block: Any, *exception: Any) -> Any:
        for recorded in vars(block).pop("_ndfuse_lists", ()):
            recorded.is_open = False
            recorded.complete()
        return leave(block, *exception)

    kind.__enter__, kind.__exit__ = _between_filters(enter_block), _between_filters(leave_block)


def _follow_numpys_block(testing: Any) -> None:
    """`assert_warns` is made of `suppress_warnings`, which keeps lists of its own."""
    kind = testing.suppress_warnings
    record = kind.record

    def entered(block: Any, result: Any) -> Any:
        block.log = _keep(block, [])
        return result

    @functools.wraps(record)
    def record_completely(block: Any, *arguments: Any, **keywords: Any) -> _Recorded:
        return _keep(block, record(block, *arguments, **keywords))

    _follow_block(kind, entered)
    kind.record = _between_filters(record_completely)


def _evaluate_at_exit() -> None:
    # After Ctrl-C the user wants no more work, and an exit does not wait for a daemon thread's.
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not is_another_thread_working():
        evaluate()
        wait_for_devices()


def install() -> None:
    for name in _READERS.split():
        setattr(_Recorded, name, _completing(getattr(list, name)))
    set_warnings_raise(_may_raise())
    for name in ("simplefilter", "filterwarnings", "resetwarnings"):
        setattr(warnings, name, _between_filters(getattr(warnings, name)))
    _follow_block(warnings.catch_warnings, lambda block, log: log if log is None else _keep(block, log))
    when_imported("numpy.testing", _follow_numpys_block)
    atexit.register(_evaluate_at_exit)
