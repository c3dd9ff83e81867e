"""Giving the time outside ndfuse's work to the program's lines and to installed packages.

`layout` tells the extension module's sampler how to read stacks, and `booking` says whose time each stack is.
"""

import functools
import os
import weakref

from .._native import StackSampler, call_after_return
from . import booking, layout

_running: "weakref.WeakSet[Sampling]" = weakref.WeakSet()
_forks_under_way = 0


class Sampling:
    """Samples all threads, from when it is made. Where stacks cannot be read, it finds `None`."""

    def __init__(self) -> None:
        offsets = layout.of_interpreter()
        self._sampler = StackSampler(offsets) if offsets else None
        self._stacks: list[tuple[list[booking.Frame], float]] | None = None
        _running.add(self)
        self._follow_forks()

    def stop(self) -> None:
        _running.discard(self)
        if self._sampler:
            self._stacks = self._sampler.stop()

    def found(self) -> list[booking.Booked] | None:
        return None if self._stacks is None else booking.booked(self._stacks)

    def _follow_forks(self) -> None:
        if self._sampler:
            (self._sampler.pause if _forks_under_way else self._sampler.resume)()


def _count_forks(change: int) -> None:
    """A child would inherit the sampler's lock without its thread, and Python warns of a fork beside any thread."""
    global _forks_under_way
    _forks_under_way = max(0, _forks_under_way + change)
    for sampling in list(_running):
        sampling._follow_forks()


def _leave_parents_samplers_paused() -> None:
    global _forks_under_way
    _forks_under_way = 0
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _count_forks(1),
        # Python 3.13 counts the threads after these hooks. Python code in this one would let the call in too soon.
        after_in_parent=functools.partial(call_after_return, lambda: _count_forks(-1)),
        after_in_child=_leave_parents_samplers_paused,
    )
