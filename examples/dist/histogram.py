"""Builds a histogram whose bins are spread over the ranks, with atomics.

    mpirun -n 4 python examples/dist/histogram.py

Ranks take chunks of samples from a shared counter, so a faster rank does more of them, and none waits for another.
"""

import argparse

import ndfuse as np
from ndfuse import dist

LIMIT = 4.0


def bins_of_chunk(chunk: int, samples: int, bins: int) -> np.ndarray:
    values = np.random.default_rng(np.random.DevicePhilox(chunk)).standard_normal(samples)
    return np.clip((values + LIMIT) * (bins / (2 * LIMIT)), 0, bins - 1).astype(np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    chunks, samples, bins = (8, 5_000, 160) if parser.parse_args().small else (64, 500_000, 16_000)

    histogram, next_chunk = dist.zeros(bins, np.int64), dist.zeros(1, np.int64)
    with histogram.window() as counts, next_chunk.window() as counter:
        while (chunk := int(counter.add(0, 1, fetch=True))) < chunks:
            # `counts.add(bins_of_chunk(...), 1)` gives the same, but counting here first sends far less.
            found = np.bincount(bins_of_chunk(chunk, samples, bins))
            filled = np.flatnonzero(found)
            counts.add(filled, found[filled])

    whole = histogram.gather(root=0)
    if dist.rank == 0:
        coarse = whole.reshape(16, -1).sum(axis=1)
        for edge, count in zip(np.linspace(-LIMIT, LIMIT, 16, endpoint=False), coarse, strict=True):
            print(f"{edge:5.1f} {count:9d} {'#' * int(60 * count / coarse.max())}")
        alone = sum(np.bincount(bins_of_chunk(chunk, samples, bins), minlength=bins) for chunk in range(chunks))
        assert np.array_equal(whole, alone)
        print(f"{dist.size} ranks counted {whole.sum()} samples, as one would have")


if __name__ == "__main__":
    main()
