"""Clusters points with k-means from a k-means++ start, and scores the clusters on a sample, a row at a time."""

import argparse

import numpy as np


def first_centres(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    centres = [points[rng.integers(len(points))]]
    nearest = np.full(len(points), np.inf)
    while len(centres) < k:
        nearest = np.minimum(nearest, np.sum((points - centres[-1]) ** 2, axis=1))
        totals = np.cumsum(nearest)
        centres.append(points[np.searchsorted(totals, rng.random() * totals[-1])])
    return np.array(centres)


def cluster(points: np.ndarray, centres: np.ndarray, most_rounds: int) -> tuple[np.ndarray, float]:
    """Return each point's cluster, and the mean squared distance to its centre."""
    for _ in range(most_rounds):
        distances = np.linalg.norm(points[:, None, :] - centres[None, :, :], axis=2)
        labels = np.argmin(distances, axis=1)
        moved = np.stack([points[labels == j].mean(axis=0) for j in range(len(centres))])
        if np.allclose(moved, centres):
            break
        centres = moved
    return labels, np.mean(distances.min(axis=1) ** 2)


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    sizes = np.bincount(labels)
    scores = np.empty(len(points))
    for i, point in enumerate(points):
        totals = np.bincount(labels, weights=np.sqrt(((points - point) ** 2).sum(axis=1)))
        own = totals[labels[i]] / max(sizes[labels[i]] - 1, 1)
        means = totals / sizes
        means[labels[i]] = np.inf
        other = means.min()
        scores[i] = (other - own) / max(own, other)
    return scores.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    count, sampled = (3000, 300) if parser.parse_args().small else (50_000, 2000)

    rng, k, dimensions = np.random.default_rng(2), 12, 8
    sources = rng.uniform(-3, 3, (k, dimensions))
    points = np.vstack([source + rng.normal(0, 1.6, (count // k, dimensions)) for source in sources])
    points = (points - points.mean(axis=0)) / points.std(axis=0)

    labels, spread = cluster(points, first_centres(points, k, rng), most_rounds=25)
    sample = rng.choice(len(points), sampled, replace=False)
    print("cluster sizes:", np.sort(np.bincount(labels)))
    print(f"mean squared distance {spread:.5f}, silhouette {silhouette(points[sample], labels[sample]):.5f}")


if __name__ == "__main__":
    main()
