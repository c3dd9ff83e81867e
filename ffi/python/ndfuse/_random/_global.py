"""The functions that draw from NumPy's global generator.

Any library can seed, save or restore that generator behind our back. So the state itself says who draws: the device, if
it descends from one that the system's entropy gave, and otherwise NumPy.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy.random
from numpy.random.mtrand import get_bit_generator

from .._functions import fall_back_to
from .._native import Sampler
from ._entropy import withhold_entropy
from ._generators import native_methods
from ._sources import Source

# MT19937 makes this many words at a time, and its state then holds until they have been used.
_BATCH = 624
# The search for a state ends after this many batches in all, and NumPy then draws whatever follows them.
_MOST_BATCHES = 1 << 15
# The system's entropy has 128 bits. A number this small came from a program.
_LEAST_ENTROPY = 1 << 96


def _fingerprint(bit_generator: numpy.random.BitGenerator) -> ctypes.c_uint64:
    """Return a live view of two words of an MT19937's state, which tell its batch from any other."""
    return ctypes.c_uint64.from_address(bit_generator.ctypes.state_address + 8)


class _Lineage(Source):
    """The batches that descend from unseeded states, as far as a second generator has followed them."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._known: set[int] = set()
        self._follower: numpy.random.MT19937 | None = None
        self.bit_generator = get_bit_generator()
        # Seeding drops the sequence, so while it is there it tells where the generator began.
        sequence: Any = self.bit_generator.seed_seq
        self._sequence = sequence
        entropy = getattr(sequence, "entropy", None)
        if type(self.bit_generator) is numpy.random.MT19937 and type(entropy) is int and entropy >= _LEAST_ENTROPY:
            self._follow(numpy.random.MT19937(sequence))
        else:
            self.reveal(self.bit_generator)

    def _follow(self, follower: numpy.random.MT19937) -> None:
        self._follower, self._followed = follower, _fingerprint(follower)
        self._present = _fingerprint(self.bit_generator)
        self._known.add(self._followed.value)
        self.is_numpys = False

    def reveal(self, bit_generator: numpy.random.BitGenerator) -> None:
        with self._lock:
            self._known.clear()
            self._follower, self.is_numpys = None, True

    def note_seeding(self, *, by_entropy: bool) -> None:
        with self._lock:
            self._follower, self._sequence, self.seems_seeded = None, None, not by_entropy
            if by_entropy and self._is_in_use() and type(self.bit_generator) is numpy.random.MT19937:
                follower = numpy.random.MT19937(0)
                follower.state = self.bit_generator.state
                self._follow(follower)
            elif not self.has_drawn:
                # Otherwise a library may yet restore a state from which the device drew.
                self.is_numpys = True

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def _is_in_use(self) -> bool:
        return get_bit_generator() is self.bit_generator

    def _is_unseeded(self) -> bool:
        if not self._known or not self._is_in_use():
            return False
        present = self._present.value
        while present not in self._known:
            was_seeded = self.bit_generator.seed_seq is not self._sequence
            if self._follower is None or was_seeded or len(self._known) >= _MOST_BATCHES:
                self._follower = None
                return False
            self._follower.random_raw(_BATCH, output=False)
            self._known.add(self._followed.value)
        return True

    def next_draw(self, bit_generator: numpy.random.BitGenerator) -> tuple[int, int] | None:
        with self._lock:
            self.seems_seeded = not self._is_unseeded()
            if self.seems_seeded:
                return None
            # Libraries reach this bit generator unseen, so its entropy is withheld at once.
            withhold_entropy(bit_generator)
            self._sequence = self._sequence and bit_generator.seed_seq
            return super().next_draw(bit_generator)


_LINEAGE = _Lineage()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LINEAGE.after_fork)


@functools.wraps(numpy.random.seed)
def seed(seed: Any = None) -> None:
    fall_back_to(numpy.random.seed)(seed)
    _LINEAGE.note_seeding(by_entropy=seed is None)


def _revealing(name: str) -> Callable[..., Any]:
    original = fall_back_to(getattr(numpy.random, name))

    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        _LINEAGE.reveal(_LINEAGE.bit_generator)
        return original(*args, **kwargs)

    return function


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "seed": seed,
    **{name: _revealing(name) for name in ("get_state", "set_state", "get_bit_generator", "set_bit_generator")},
}
for _name, _function in FUNCTIONS.items():
    # Pickles find them by these.
    _function.__module__, _function.__qualname__ = "ndfuse.random", _name

_METHODS = native_methods("RandomState") | dict.fromkeys(("ranf", "sample"), "RandomState.random_sample")
SAMPLERS: dict[str, Sampler] = {
    name: Sampler(signature, getattr(numpy.random, name), _LINEAGE.bit_generator, _LINEAGE)
    for name, signature in _METHODS.items()
}
