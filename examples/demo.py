"""Runs waves.py on NumPy and on ndfuse, checks that they agree, and prints both times."""

import time
from types import ModuleType

import numpy
from numpy.typing import NDArray
from waves import simulate

import ndfuse


def timed(np: ModuleType) -> tuple[NDArray[numpy.float64], list[float], float]:
    start = time.perf_counter()
    height, energies = simulate(np)
    surface = numpy.asarray(height)
    seconds = time.perf_counter() - start
    print(f"{np.__name__:7}{seconds:6.2f} s")
    return surface, energies, seconds


want, want_energies, slow = timed(numpy)
got, got_energies, fast = timed(ndfuse)
numpy.testing.assert_allclose(got, want, rtol=0, atol=1e-12)
numpy.testing.assert_allclose(got_energies, want_energies, rtol=1e-10)
print(
    f"The results agree. ndfuse on {ndfuse.stats()['device']} ran {slow / fast:.1f} times as fast, on its first call."
)
