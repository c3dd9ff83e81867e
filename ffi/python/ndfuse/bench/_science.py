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


@program((400, 400, 6), (396, 396, 6))
def horizontal_diffusion(np: Module, fuse: Fuse, field: Array, strength: Array) -> list[Array]:
    for _ in range(4):
        curve = 4 * field[1:-1, 1:-1] - (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2])
        east = curve[1:, 1:-1] - curve[:-1, 1:-1]
        east = np.where(east * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, east)
        north = curve[1:-1, 1:] - curve[1:-1, :-1]
        north = np.where(north * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0, north)
        field[2:-2, 2:-2] -= 0.01 * strength * (east[1:] - east[:-1] + north[:, 1:] - north[:, :-1])
    return [field]


@program((500_000,), (500_000,), (500_000,), pure=True)
def equation_of_state(np: Module, fuse: Fuse, salt: Array, heat: Array, depth: Array) -> list[Array]:
    """A fitted polynomial of 56 terms, written out with integer powers, and a ratio of two parts of it."""
    terms = [(i, j, k) for i in range(6) for j in range(6 - i) for k in range(6 - i - j)]
    root = np.sqrt(salt)
    parts = [1.0, 2.0]
    for n, (i, j, k) in enumerate(terms):
        parts[n % 2] = parts[n % 2] + root**i * heat**j * depth**k / (3.0 + n)
    return [parts[0] / parts[1]]


@program((201, 201), (201, 201))
def cavity_pressure(np: Module, fuse: Fuse, pressure: Array, source: Array) -> list[Array]:
    """Jacobi steps, with the walls set between them."""
    dx, dy = 0.01, 0.02
    for _ in range(300):
        old = pressure.copy()
        across = (old[1:-1, 2:] + old[1:-1, :-2]) * dy**2 + (old[2:, 1:-1] + old[:-2, 1:-1]) * dx**2
        pressure[1:-1, 1:-1] = (across - dx**2 * dy**2 * source[1:-1, 1:-1]) / (2 * (dx**2 + dy**2))
        pressure[:, -1] = pressure[:, -2]
        pressure[0, :] = pressure[1, :]
        pressure[:, 0] = pressure[:, 1]
        pressure[-1, :] = 0
    return [pressure]


@program((400, 500), (400, 500))
def escape_times(np: Module, fuse: Fuse, x: Array, y: Array) -> list[Array]:
    c = (2 * x - 2.6) + 1j * (2 * y - 2)
    z, steps = np.zeros_like(c), np.zeros(c.shape)
    for step in range(12):
        inside = np.abs(z) < 2
        steps[inside] = step
        z[inside] = z[inside] ** 2 + c[inside]
    return [steps]


@program((1500, 1500), (1500,))
def triangular_solve(np: Module, fuse: Fuse, lower: Array, wanted: Array) -> list[Array]:
    x = np.zeros(len(wanted))
    for _ in range(8):
        for i in range(len(x)):
            x[i] = (wanted[i] - lower[i, :i] @ x[:i]) / (len(x) + lower[i, i])
    return [x]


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


@program((3000, 600))
def cheapest_seam(np: Module, fuse: Fuse, cost: Array) -> list[Array]:
    """Dynamic programming, a row at a time."""
    for _ in range(3):
        for i in range(1, len(cost)):
            above = cost[i - 1]
            cost[i, 1:-1] += 0.5 * np.minimum(np.minimum(above[:-2], above[2:]), above[1:-1])
    return [cost]


@program((300, 300), (300, 300))
def alternating_sweeps(np: Module, fuse: Fuse, u: Array, v: Array) -> list[Array]:
    """Many tridiagonal systems at once, a column at a time."""
    p, q, n = np.zeros_like(u), np.zeros_like(u), len(u)
    for _ in range(8):
        for j in range(1, n - 1):
            pivot = 3.0 - p[1:-1, j - 1]
            p[1:-1, j] = 1.0 / pivot
            q[1:-1, j] = (u[j, :-2] - u[j, 1:-1] + u[j, 2:] + q[1:-1, j - 1]) / pivot
        for j in range(n - 2, 0, -1):
            v[j, 1:-1] = p[1:-1, j] * v[j + 1, 1:-1] + q[1:-1, j]
        u, v = v, u
    return [u, v]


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
