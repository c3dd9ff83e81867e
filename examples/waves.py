"""Ripples on a pond, in plain NumPy: a wave equation with damping at the shore, and the energy at each step.

python examples/waves.py [numpy | ndfuse]
"""

import importlib
import sys
from types import ModuleType
from typing import Any


def simulate(np: ModuleType, side: int = 1500, steps: int = 30) -> tuple[Any, list[float]]:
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


if __name__ == "__main__":
    _, energies = simulate(importlib.import_module(sys.argv[1] if len(sys.argv) > 1 else "ndfuse"))
    print(f"kinetic energy after {len(energies)} steps: {energies[-1]:.6f}")
