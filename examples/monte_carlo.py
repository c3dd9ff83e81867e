"""Prices options under Heston's stochastic volatility, by simulating many paths a step at a time."""

import argparse

import numpy as np

SPOT, RATE, YEARS = 100.0, 0.03, 1.0
MEAN_VARIANCE, REVERSION, VOLATILITY_OF_VARIANCE, CORRELATION = 0.04, 1.5, 0.5, -0.7
BARRIER = 80.0


def simulate(paths: int, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each path's last, mean and lowest price. The second half of the paths mirrors the first."""
    dt = YEARS / steps
    price, variance = np.full(paths, SPOT), np.full(paths, MEAN_VARIANCE)
    total, lowest = np.zeros(paths), price.copy()
    for _ in range(steps):
        draws = rng.standard_normal((2, paths // 2))
        z1, z2 = np.hstack([draws, -draws])
        positive = np.maximum(variance, 0)
        deviation = np.sqrt(positive * dt)
        price = price * np.exp((RATE - positive / 2) * dt + deviation * z1)
        shock = CORRELATION * z1 + np.sqrt(1 - CORRELATION**2) * z2
        variance = variance + REVERSION * (MEAN_VARIANCE - positive) * dt + VOLATILITY_OF_VARIANCE * deviation * shock
        total += price
        lowest = np.minimum(lowest, price)
    return price, total / steps, lowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    paths, steps = (10_000, 25) if parser.parse_args().small else (200_000, 200)

    last, mean, lowest = simulate(paths, steps, np.random.default_rng(3))
    discount = np.exp(-RATE * YEARS)
    print("strike  European   Asian  knock-out")
    for strike in np.linspace(80, 120, 5):
        european = np.maximum(last - strike, 0)
        payoffs = european, np.maximum(mean - strike, 0), np.where(lowest > BARRIER, european, 0)
        print(f"{strike:6.0f}", *(f"{discount * payoff.mean():9.4f}" for payoff in payoffs))
    losses = SPOT - discount * last
    at_risk = np.percentile(losses, 99)
    print(f"99% value at risk {at_risk:.4f}, expected shortfall {losses[losses > at_risk].mean():.4f}")


if __name__ == "__main__":
    main()
