"""Cleans a noisy picture, finds its edges, narrows it by carving seams, and dithers a thumbnail of it.

The filters work on whole arrays. The seams are found a row at a time, and the dithering goes pixel by pixel.
"""

import argparse

import numpy as np


def scene(side: int, rng: np.random.Generator) -> np.ndarray:
    """Return discs of several greys on a ramp."""
    y, x = np.ogrid[:side, :side]
    image = np.tile(np.linspace(0.2, 0.5, side), (side, 1))
    for cy, cx, radius, grey in rng.random((12, 4)):
        image[(y - cy * side) ** 2 + (x - cx * side) ** 2 < (radius * side / 6) ** 2] = grey
    return image


def bilateral(image: np.ndarray, reach: int, contrast: float) -> np.ndarray:
    """Average each pixel with the neighbours that resemble it."""
    rows, columns = image.shape
    padded = np.pad(image, reach, mode="reflect")
    total, weights = np.zeros_like(image), np.zeros_like(image)
    for dy in range(2 * reach + 1):
        for dx in range(2 * reach + 1):
            neighbour = padded[dy : dy + rows, dx : dx + columns]
            distance = ((dy - reach) ** 2 + (dx - reach) ** 2) / reach**2
            weight = np.exp(-distance - ((neighbour - image) / contrast) ** 2 / 2)
            total += weight * neighbour
            weights += weight
    return total / weights


def sobel(image: np.ndarray) -> np.ndarray:
    p = np.pad(image, 1, mode="edge")
    down = p[:-2] + 2 * p[1:-1] + p[2:]
    across = p[:, :-2] + 2 * p[:, 1:-1] + p[:, 2:]
    return np.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)


def without_seam(image: np.ndarray) -> np.ndarray:
    """Remove the path from top to bottom that crosses the weakest edges."""
    rows, columns = image.shape
    cost = np.pad(sobel(image), ((0, 0), (1, 1)), constant_values=np.inf)
    for row in range(1, rows):
        above = cost[row - 1]
        cost[row, 1:-1] += np.minimum(np.minimum(above[:-2], above[1:-1]), above[2:])
    narrower = np.empty((rows, columns - 1))
    column = np.argmin(cost[-1])
    for row in reversed(range(rows)):
        column += np.argmin(cost[row, column - 1 : column + 2]) - 1
        narrower[row] = np.concatenate([image[row, : column - 1], image[row, column:]])
    return narrower


def dither(image: np.ndarray) -> np.ndarray:
    """Round each pixel to black or white, and pass the error on to its neighbours, as Floyd and Steinberg did."""
    work = np.pad(image, 1)
    for y in range(1, image.shape[0] + 1):
        for x in range(1, image.shape[1] + 1):
            old = work[y, x]
            work[y, x] = 1.0 if old > 0.5 else 0.0
            error = old - work[y, x]
            work[y, x + 1] += error * 7 / 16
            work[y + 1, x - 1] += error * 3 / 16
            work[y + 1, x] += error * 5 / 16
            work[y + 1, x + 1] += error / 16
    return work[1:-1, 1:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    side, seams = (120, 3) if parser.parse_args().small else (900, 15)

    rng = np.random.default_rng(5)
    truth = scene(side, rng)
    noisy = np.clip(truth + rng.normal(0, 0.05, truth.shape), 0, 1)
    clean = bilateral(noisy, reach=3, contrast=0.12)
    for name, image in (("noisy", noisy), ("clean", clean)):
        ratio = -10 * np.log10(np.mean((image - truth) ** 2))
        print(f"{name}: {ratio:.3f} dB, {np.mean(sobel(image) > 0.4):.4f} of it on edges")

    for _ in range(seams):
        clean = without_seam(clean)
    print(f"carved to {clean.shape}, with mean {clean.mean():.6f}")

    rows, columns = clean.shape[0] // 3, clean.shape[1] // 3
    thumbnail = clean[: 3 * rows, : 3 * columns].reshape(rows, 3, columns, 3).mean(axis=(1, 3))
    print(f"thumbnail: mean {thumbnail.mean():.4f}, and {dither(thumbnail).mean():.4f} when dithered")


if __name__ == "__main__":
    main()
