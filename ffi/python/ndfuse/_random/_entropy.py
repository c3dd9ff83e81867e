"""What becomes of a generator's entropy once a device has drawn numbers that NumPy would not."""

from typing import Any, NoReturn

import numpy.random
from numpy.random.bit_generator import ISpawnableSeedSequence

_CAUSE = (
    "this unseeded generator has drawn on a device other than cpu, so its entropy cannot replay the run. "
    "Read the entropy before the first draw, or seed the generator: DevicePhilox(seed) draws on the device"
)


class SpentSequence(ISpawnableSeedSequence):
    """A seed sequence that still spawns, but gives nothing with which to start its own stream again."""

    def __init__(self, sequence: Any) -> None:
        self._sequence = sequence

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(_CAUSE)

    entropy = pool = state = property(_refuse)
    generate_state = _refuse
    spawn_key = property(lambda self: self._sequence.spawn_key)
    pool_size = property(lambda self: self._sequence.pool_size)
    n_children_spawned = property(lambda self: self._sequence.n_children_spawned)

    def spawn(self, n_children: int) -> Any:
        return self._sequence.spawn(n_children)

    def __repr__(self) -> str:
        return f"SeedSequence({_CAUSE})"


def withhold_entropy(bit_generator: numpy.random.BitGenerator) -> None:
    sequence = bit_generator.seed_seq
    if isinstance(sequence, numpy.random.SeedSequence):
        bit_generator.__setstate__((bit_generator.state, SpentSequence(sequence)))  # type: ignore[attr-defined]  # the stubs lack it
