"""Making a floating-point warning meet the filters that were in force when its operation was written."""

import contextlib
import functools
import sys
import warnings
from typing import Any

from .._native import flush, set_warnings_raise, take_recorded_mark
from .._ownership import Owner, owner_of


def follow() -> None:
    set_warnings_raise(_may_raise())
    for name in ("simplefilter", "filterwarnings", "resetwarnings"):
        setattr(warnings, name, _between_filters(getattr(warnings, name)))
    block: Any = warnings.catch_warnings
    block.__enter__, block.__exit__ = _between_filters(block.__enter__), _between_filters(block.__exit__)


def _between_filters(change: Any) -> Any:
    @functools.wraps(change)
    def finish_and_change(*arguments: Any, **keywords: Any) -> Any:
        try:
            if owner_of(sys._getframe().f_back) is not Owner.NDFUSE and take_recorded_mark():
                # An array that fails keeps its error, for whoever reads it.
                with contextlib.suppress(MemoryError):
                    flush()
        finally:
            result = change(*arguments, **keywords)
            set_warnings_raise(_may_raise())
        return result

    return finish_and_change


def _may_raise() -> bool:
    """While a filter could turn a `RuntimeWarning` into an error, each operation must finish at its own line."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category) and (action == "error" or not (message or module or line)):
            return action == "error"
    return False
