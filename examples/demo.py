"""Runs ripples on a pond on NumPy and on ndfuse, checks that they agree, and prints both times."""

import time
from types import ModuleType
from typing import Any

import numpy
from numpy.typing import NDArray

import ndfuse


def simulate(np: ModuleType, side: int = 1500, steps: int = 30) -> tuple[Any, list[float]]:
    """A wave equation with damping at the shore, and the energy at each step."""
    x = np.arange(side) / side - 0.5
    radius = np.sqrt(x[:, None] ** 2 + x[None, :] ** 2)
    height = np.exp(-((12 * radius) ** 2)) * np.cos(150 * radius)
    keep = np.where(radius < 0.45, 1.0, 0.9)[1:-1, 1:-1]
    inside = height[1:-1, 1:-1]
    velocity = np.zeros_like(inside)
    energies = []
    for _ in range(steps):
        curvature = height[2:, 1:-1] + height[:-2, 1:-1] + height[1:-1, 2:] + height[1:-1, :-2] - 4 * inside
        velocity = keep * (velocity + 0.25 * curvature)
        inside += velocity
        energies.append(float((0.5 * velocity**2).sum()))
    return height, energies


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
