"""Programs in the manner of real scientific code: slices, long formulas, loops over rows, and small steps."""

from ._programs import PROGRAMS as PROGRAMS
from ._programs import Array, Fuse, Module, program


@program((256, 256, 12), (256, 256, 12), (256, 256, 12))
def column_advection(np: Module, fuse: Fuse, tracer: Array, wind: Array, mixing: Array) -> list[Array]:
    """A tridiagonal sweep up and down a short last axis, a level at a time."""
    levels = tracer.shape[2]
    upper, right = np.zeros_like(tracer), np.zeros_like(tracer)
    for _ in range(2):
        for k in range(1, levels):
            lift = 0.05 * (wind[2:, :, k] + wind[1:-1, :, k])
            lower = -0.1 * mixing[1:-1, :, k] - lift
            pivot = 1.0 / (2.0 - lower * upper[1:-1, :, k - 1])
            upper[1:-1, :, k] = (lift - 0.1 * mixing[1:-1, :, k]) * pivot
            source = tracer[1:-1, :, k] + 0.1 * (tracer[2:, :, k] - tracer[:-2, :, k])
            right[1:-1, :, k] = (source - lower * right[1:-1, :, k - 1]) * pivot
        tracer[1:-1, :, -1] = right[1:-1, :, -1]
        for k in range(levels - 2, 0, -1):
            tracer[1:-1, :, k] = right[1:-1, :, k] - upper[1:-1, :, k] * tracer[1:-1, :, k + 1]
    return [tracer]


@program((160, 160))
def factorise(np: Module, fuse: Fuse, a: Array) -> list[Array]:
    """Cholesky's method, an element at a time."""
    a += len(a) * np.eye(len(a))
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))
    return [a]


@program((20_000,), (20_000,))
def oscillator_chain(np: Module, fuse: Fuse, place: Array, speed: Array) -> list[Array]:
    """A long run of leapfrog steps that looks at its energy in each."""
    for _ in range(1000):
        stretch = place[1:] - place[:-1]
        force = stretch + 0.25 * stretch**2
        speed[1:-1] += 0.001 * (force[1:] - force[:-1])
        place += 0.001 * speed
        if (speed * speed).sum() > 1e12:
            break
    return [place, speed]


@program((2000, 300), (2000,))
def logistic_regression(np: Module, fuse: Fuse, features: Array, labels: Array) -> list[Array]:
    features, labels, weights = features - 1, labels > 1, np.zeros(features.shape[1])
    for _ in range(200):
        chance = 1 / (1 + np.exp(-(features @ weights)))
        weights -= 0.5 * (features.T @ (chance - labels) / len(labels) + 0.01 * weights)
    return [weights]


@program((16, 256, 256), (5, 5), dtype="f4")
def convolve_and_pool(np: Module, fuse: Fuse, images: Array, weights: Array) -> list[Array]:
    windows = np.lib.stride_tricks.sliding_window_view(images, (5, 5), axis=(1, 2))
    filtered = np.maximum((windows * weights).mean(axis=(3, 4)) - 1, 0)
    return [filtered.reshape(16, 126, 2, 126, 2).max(axis=(2, 4))]
