"""Whether a generator may draw on the device, and with which key.

A draw on the device takes its key from the generator's own bit generator. So NumPy's state is all the state there is,
and whatever restores or copies it replays the same numbers.
"""

import numpy.random

from ._entropy import withhold_entropy


class DevicePhilox(numpy.random.Philox):
    """A bit generator for seeded draws on the device: `default_rng(DevicePhilox(seed))`.

    Its uniform, integer, normal, lognormal, exponential, gamma, beta, binomial and Poisson numbers are not NumPy's.
    They have the same bits on every device and for any number of threads. In all else it is `numpy.random.Philox`.
    """

    __module__ = "ndfuse.random"


class Source:
    """The source of an unseeded generator and of those that it spawns."""

    # Even the smallest draws are made on the device.
    takes_all = False
    # It has been seeded, but may return to a state from which the device draws.
    seems_seeded = False
    # The device has drawn numbers that the entropy does not give.
    has_drawn = False

    def __init__(self, *, is_numpys: bool = False) -> None:
        # The numbers must be NumPy's, because the program has set the state or may have learnt it.
        self.is_numpys = is_numpys

    def reveal(self, bit_generator: numpy.random.BitGenerator) -> None:
        """Note that the program has access to a state, and so could compare our numbers with NumPy's."""
        self.is_numpys = True
        if self.has_drawn:
            withhold_entropy(bit_generator)

    def next_draw(self, bit_generator: numpy.random.BitGenerator) -> tuple[int, int] | None:
        """Return the key and the call of a draw, or `None` if NumPy must make it."""
        self.has_drawn = True
        # Some bit generators give only 32 bits at a time.
        a, b, c, d = bit_generator.random_raw(4).tolist()
        return (a ^ b << 32) % 2**64, (c ^ d << 32) % 2**64


class _Explicit(Source):
    takes_all = True

    def reveal(self, bit_generator: numpy.random.BitGenerator) -> None:
        """The state replays its numbers wherever it goes, since it names its bit generator."""

    def next_draw(self, bit_generator: numpy.random.BitGenerator) -> tuple[int, int]:
        key, call = bit_generator.random_raw(2).tolist()
        return key, call


NUMPYS = Source(is_numpys=True)
EXPLICIT = _Explicit()
