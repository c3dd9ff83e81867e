"""Shortens a round trip through cities by simulated annealing: a loop over elements, with a helper and random draws."""

import argparse
import math

import numpy as np


def distance(cities: np.ndarray, a: int, b: int) -> float:
    gap = cities[a] - cities[b]
    return math.sqrt(gap[0] * gap[0] + gap[1] * gap[1])


def anneal(cities: np.ndarray, steps: int, rng: np.random.Generator) -> list[float]:
    """Reorder the cities in place, and return the trip's length at ten times."""
    count, lengths = len(cities), []
    length = math.fsum(distance(cities, at - 1, at) for at in range(count))
    for step in range(steps):
        temperature = 0.2 * (1 - step / steps) ** 3 + 1e-9
        first, last = int(rng.integers(1, count)), int(rng.integers(1, count))
        first, last = min(first, last), max(first, last)
        after = (last + 1) % count
        change = distance(cities, first - 1, last) + distance(cities, first, after)
        change -= distance(cities, first - 1, first) + distance(cities, last, after)
        if change < 0 or rng.random() < math.exp(-change / temperature):
            cities[first : last + 1] = cities[first : last + 1][::-1]
            length += change
        if (step + 1) % (steps // 10) == 0:
            lengths.append(length)
    return lengths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick run")
    count, steps = (30, 5000) if parser.parse_args().small else (150, 500_000)
    rng = np.random.default_rng(0)
    lengths = anneal(rng.random((count, 2)), steps, rng)
    print("length:", *(f"{length:.3f}" for length in lengths))


if __name__ == "__main__":
    main()
