"""Steady heat flow in a plate whose conductivity varies, solved by conjugate gradients with no matrix."""

import argparse
from collections.abc import Callable

import numpy as np


def solve(apply: Callable[[np.ndarray], np.ndarray], b: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the solution and its relative residual. The diagonal is the preconditioner."""
    x = np.zeros_like(b)
    r = b.copy()
    z = r / diagonal
    p = z.copy()
    rz = np.vdot(r, z)
    tolerance = 1e-8 * np.linalg.norm(b)
    while np.linalg.norm(r) > tolerance:
        q = apply(p)
        alpha = rz / np.vdot(p, q)
        x += alpha * p
        r -= alpha * q
        z = r / diagonal
        rz, previous = np.vdot(r, z), rz
        p = z + (rz / previous) * p
    return x, np.linalg.norm(b - apply(x)) / np.linalg.norm(b)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    n = 70 if parser.parse_args().small else 280

    y, x = np.mgrid[0 : 1 : (n + 2) * 1j, 0 : 1 : (n + 2) * 1j]
    conductivity = 1 + 0.8 * np.sin(7 * x) * np.cos(5 * y)
    vertical = (conductivity[1:, 1:-1] + conductivity[:-1, 1:-1]) / 2
    horizontal = (conductivity[1:-1, 1:] + conductivity[1:-1, :-1]) / 2
    north, south, east, west = vertical[1:], vertical[:-1], horizontal[:, 1:], horizontal[:, :-1]
    diagonal = north + south + east + west

    def heat_lost(temperature: np.ndarray) -> np.ndarray:
        t = np.pad(temperature, 1)
        gained = north * t[2:, 1:-1] + south * t[:-2, 1:-1] + east * t[1:-1, 2:] + west * t[1:-1, :-2]
        return diagonal * temperature - gained

    source = np.zeros_like(x)
    for cx, cy in np.random.default_rng(1).uniform(0.2, 0.8, (5, 2)):
        source += 1000 * np.exp(-200 * ((x - cx) ** 2 + (y - cy) ** 2))
    temperature, residual = solve(heat_lost, source[1:-1, 1:-1] / (n + 1) ** 2, diagonal)

    row, column = np.unravel_index(temperature.argmax(), temperature.shape)
    flux = conductivity[1:-1, 1:-1] * np.hypot(*np.gradient(temperature, 1 / (n + 1)))
    print(f"converged: {residual < 2e-8}")
    print(f"hottest: {temperature.max():.5f} at row {row}, column {column}")
    print(f"mean temperature {temperature.mean():.5f}, greatest flux {flux.max():.4f}")


if __name__ == "__main__":
    main()
