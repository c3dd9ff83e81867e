"""Pending work and busy threads when the program forks."""

import contextlib
import os

from .._native import after_fork, before_fork, flush


def _finish_pending_work() -> None:
    """Otherwise each child would do it again. An array that fails keeps its error, for whoever reads it."""
    with contextlib.suppress(MemoryError, RuntimeError):
        flush()


def install() -> None:
    if hasattr(os, "register_at_fork"):
        # The later of two `before` hooks runs first.
        os.register_at_fork(before=before_fork, after_in_parent=after_fork, after_in_child=after_fork)
        os.register_at_fork(before=_finish_pending_work)
