"""Some of the programs rewritten as parallel loops for Numba. They take the same arrays, and return a tuple."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy

from ._programs import Array

Results = tuple[Array, ...]
Rewrite = Callable[..., Results]

numba: Any = importlib.import_module("numba")
prange, single = numba.prange, numpy.float32
# Sums may be reordered, as ndfuse's are.
parallel: Callable[[Rewrite], Rewrite] = numba.njit(parallel=True, error_model="numpy", fastmath={"reassoc"})
serial: Callable[[Rewrite], Rewrite] = numba.njit(error_model="numpy", fastmath={"reassoc"})


@parallel
def axpy(x: Array, y: Array) -> Results:
    for i in prange(len(x)):
        y[i] += single(0.75) * x[i]
    return (y,)


@parallel
def optimiser(weights: Array, gradient: Array, speed: Array, scale: Array) -> Results:
    for i in prange(len(weights)):
        slope = gradient[i]
        pace, size = single(0.9) * speed[i] + single(0.1) * slope, single(0.99) * scale[i] + single(0.01) * slope**2
        speed[i], scale[i] = pace, size
        weights[i] -= single(0.05) * pace / (numpy.sqrt(size) + single(1e-7))
    return weights, speed, scale


@parallel
def great_circle(lat: Array, lon: Array, to_lat: Array, to_lon: Array) -> Results:
    distance = numpy.empty_like(lat)
    for i in prange(len(lat)):
        across = math.cos(lat[i]) * math.cos(to_lat[i]) * math.sin((to_lon[i] - lon[i]) / 2) ** 2
        distance[i] = 12_742 * math.asin(math.sqrt(math.sin((to_lat[i] - lat[i]) / 2) ** 2 + across))
    return (distance,)


@parallel
def relax(field: Array) -> Results:
    spare = field.copy()
    for _ in range(8):
        for i in prange(len(field) - 2):
            north, here, south, target = field[i], field[i + 1], field[i + 2], spare[i + 1]
            for j in range(len(here) - 2):
                target[j + 1] = (south[j + 1] + north[j + 1] + here[j + 2] + here[j]) / 4
        field, spare = spare, field
    return (field,)


@parallel
def majority(votes: Array) -> Results:
    spare = votes.copy()
    for _ in range(20):
        for i in prange(len(votes) - 2):
            north, here, south, target = votes[i], votes[i + 1], votes[i + 2], spare[i + 1]
            for j in range(len(here) - 2):
                target[j + 1] = numpy.uint8(here[j] + here[j + 1] + here[j + 2] + north[j + 1] + south[j + 1]) >= 3
        votes, spare = spare, votes
    return (votes,)


@parallel
def potential(x: Array, y: Array, charge: Array) -> Results:
    felt = numpy.empty_like(x)
    for i in prange(len(x)):
        total = 0.0
        for j in range(len(x)):
            total += charge[j] / math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + 1e-3)
        felt[i] = total
    return (felt,)


@parallel
def clusters(samples: Array, means: Array) -> Results:
    chosen = numpy.zeros(len(samples), numpy.int64)
    for i in prange(len(samples)):
        least = math.inf
        for mean in range(len(means)):
            gap = 0.0
            for k in range(samples.shape[1]):
                gap += abs(samples[i, k] - means[mean, k])
            if gap < least:
                least, chosen[i] = gap, mean
    return (chosen,)


@parallel
def symmetrise(matrix: Array) -> Results:
    result, side, block = numpy.empty_like(matrix), len(matrix), 64
    for band in prange((side + block - 1) // block):
        for left in range(0, side, block):
            for i in range(band * block, min(side, (band + 1) * block)):
                for j in range(left, min(side, left + block)):
                    result[i, j] = (matrix[i, j] + matrix[j, i]) / 2
    return (result,)


@parallel
def random_walks(steps: Array) -> Results:
    peaks = numpy.empty(len(steps))
    for i in prange(len(steps)):
        place, peak = 0.0, 0.0
        for step in steps[i]:
            place += step - 1
            peak = max(peak, math.exp(0.01 * place))
        peaks[i] = peak
    return (peaks,)


@serial
def mid_size_loop(u: Array) -> Results:
    spare = u.copy()
    for _ in range(2000):
        for i in range(len(u) - 2):
            left, here, right = u[i], u[i + 1], u[i + 2]
            spare[i + 1] = here + 0.2 * (right - 2 * here + left) - 0.1 * here * (here - left)
        u, spare = spare, u
    return (u,)
