"""Trains a small neural network to tell interleaved spirals apart, with minibatches and Adam."""

import argparse
from itertools import pairwise

import numpy as np

CLASSES, BATCH, LEARNING_RATE = 5, 256, 3e-3


def spirals(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(CLASSES, size=count)
    radius = rng.uniform(0.1, 1, count)
    angle = 5 * radius + 2 * np.pi * labels / CLASSES + rng.normal(0, 0.2, count)
    return 3 * np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels


def forward(weights: list[np.ndarray], biases: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """Return every layer's activations, which end with the probability of each class."""
    layers = [inputs]
    for w, b in zip(weights[:-1], biases[:-1], strict=True):
        layers.append(np.tanh(layers[-1] @ w + b))
    scores = layers[-1] @ weights[-1] + biases[-1]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return [*layers, odds / odds.sum(axis=1, keepdims=True)]


def gradients(weights: list[np.ndarray], layers: list[np.ndarray], labels: np.ndarray) -> list[np.ndarray]:
    """Return the gradient of the cross-entropy for each of the weights, and then for each of the biases."""
    error = layers[-1].copy()
    error[np.arange(len(labels)), labels] -= 1
    error /= len(labels)
    of_weights, of_biases = [], []
    for w, below in zip(weights[::-1], layers[-2::-1], strict=True):
        of_weights.insert(0, below.T @ error)
        of_biases.insert(0, error.sum(axis=0))
        error = (error @ w.T) * (1 - below**2)
    return of_weights + of_biases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    count, width = (2000, 32) if parser.parse_args().small else (20_000, 128)

    rng = np.random.default_rng(4)
    (inputs, labels), (test_inputs, test_labels) = spirals(count, rng), spirals(count // 4, rng)
    sizes = [2, width, width, CLASSES]
    weights = [rng.normal(0, 1 / np.sqrt(m), (m, n)) for m, n in pairwise(sizes)]
    biases = [np.zeros(n) for n in sizes[1:]]
    parameters = weights + biases
    means, squares = [np.zeros_like(p) for p in parameters], [np.zeros_like(p) for p in parameters]

    step = 0
    for epoch in range(1, 7):
        for batch in np.array_split(rng.permutation(count), count // BATCH):
            step += 1
            slopes = gradients(weights, forward(weights, biases, inputs[batch]), labels[batch])
            for i, slope in enumerate(slopes):
                means[i] = 0.9 * means[i] + 0.1 * slope
                squares[i] = 0.999 * squares[i] + 0.001 * slope**2
                scale = np.sqrt(squares[i] / (1 - 0.999**step)) + 1e-8
                parameters[i] -= LEARNING_RATE * means[i] / (1 - 0.9**step) / scale
        probabilities = forward(weights, biases, test_inputs)[-1]
        loss = -np.log(probabilities[np.arange(len(test_labels)), test_labels]).mean()
        print(f"epoch {epoch}: loss {loss:.5f}, accuracy {np.mean(probabilities.argmax(axis=1) == test_labels):.4f}")


if __name__ == "__main__":
    main()
