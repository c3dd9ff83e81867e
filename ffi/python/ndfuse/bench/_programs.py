"""The programs, in plain NumPy. Each takes the array module, then `fuse`, then its arrays.

`fuse` marks the elementwise functions for `cupy.fuse`. For every other engine, ndfuse included, it does nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Array = Any
Module = Any
Fuse = Callable[[Callable[..., Any]], Callable[..., Any]]
Body = Callable[..., list[Array]]


@dataclass(frozen=True)
class Program:
    body: Body
    shapes: tuple[tuple[int, ...], ...]
    dtype: str
    #: How many times one array's bytes must cross the memory bus, for programs that are bound by it.
    passes: int
    #: It writes to no array.
    is_pure: bool


PROGRAMS: dict[str, Program] = {}


def program(*shapes: tuple[int, ...], dtype: str = "f8", passes: int = 0, pure: bool = False) -> Callable[[Body], Body]:
    """Registers a program. Its arrays hold noise from 0.5 to 1.5, or zeros and ones if their type is an integer."""

    def register(body: Body) -> Body:
        PROGRAMS[body.__name__] = Program(body, shapes, dtype, passes, pure)
        return body

    return register


@program((30_000_000,), (30_000_000,), dtype="f4", passes=2)
def copy(np: Module, fuse: Fuse, source: Array, target: Array) -> list[Array]:
    target[...] = source
    return [target]


@program((30_000_000,), (30_000_000,), dtype="f4", passes=3)
def axpy(np: Module, fuse: Fuse, x: Array, y: Array) -> list[Array]:
    @fuse
    def update(x: Array, y: Array) -> None:
        y += 0.75 * x

    update(x, y)
    return [y]


@program(*[(15_000_000,)] * 4, dtype="f4", passes=7)
def optimiser(np: Module, fuse: Fuse, weights: Array, gradient: Array, speed: Array, scale: Array) -> list[Array]:
    @fuse
    def update(weights: Array, gradient: Array, speed: Array, scale: Array) -> None:
        speed *= 0.9
        speed += 0.1 * gradient
        scale *= 0.99
        scale += 0.01 * gradient * gradient
        weights -= 0.05 * speed / (np.sqrt(scale) + 1e-7)

    update(weights, gradient, speed, scale)
    return [weights, speed, scale]


@program((4_000_000,), (4_000_000,), (4_000_000,), (4_000_000,), pure=True)
def great_circle(np: Module, fuse: Fuse, lat: Array, lon: Array, to_lat: Array, to_lon: Array) -> list[Array]:
    @fuse
    def distance(lat: Array, lon: Array, to_lat: Array, to_lon: Array) -> Array:
        chord = np.sin((to_lat - lat) / 2) ** 2 + np.cos(lat) * np.cos(to_lat) * np.sin((to_lon - lon) / 2) ** 2
        return 12_742 * np.arcsin(np.sqrt(chord))

    return [distance(lat, lon, to_lat, to_lon)]


@program((2500, 2500))
def relax(np: Module, fuse: Fuse, field: Array) -> list[Array]:
    average = fuse(lambda a, b, c, d: (a + b + c + d) / 4)
    for _ in range(8):
        field[1:-1, 1:-1] = average(field[2:, 1:-1], field[:-2, 1:-1], field[1:-1, 2:], field[1:-1, :-2])
    return [field]


@program((1200, 1200), (1200, 1200))
def reaction(np: Module, fuse: Fuse, food: Array, cells: Array) -> list[Array]:
    def spread(a: Array) -> Array:
        return a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2] - 4 * a[1:-1, 1:-1]

    u, v = food[1:-1, 1:-1], cells[1:-1, 1:-1]
    for _ in range(10):
        eaten = u * v * v
        du, dv = 0.16 * spread(food) - eaten + 0.04 * (1 - u), 0.08 * spread(cells) + eaten - 0.1 * v
        u += 0.1 * du
        v += 0.1 * dv
    return [food, cells]


@program((200, 200, 100))
def diffuse_3d(np: Module, fuse: Fuse, a: Array) -> list[Array]:
    c = slice(1, -1)
    for _ in range(6):
        around = a[2:, c, c] + a[:-2, c, c] + a[c, 2:, c] + a[c, :-2, c] + a[c, c, 2:] + a[c, c, :-2]
        a[c, c, c] += 0.1 * (around - 6 * a[c, c, c])
    return [a]


@program((3000, 3000), dtype="u1")
def majority(np: Module, fuse: Fuse, votes: Array) -> list[Array]:
    decide = fuse(lambda a, b, c, d, e: a + b + c + d + e >= 3)
    own = votes[1:-1, 1:-1]
    for _ in range(20):
        own[...] = decide(own, votes[2:, 1:-1], votes[:-2, 1:-1], votes[1:-1, 2:], votes[1:-1, :-2])
    return [votes]


@program((3000,), (3000,), (3000,), pure=True)
def potential(np: Module, fuse: Fuse, x: Array, y: Array, charge: Array) -> list[Array]:
    term = fuse(lambda x, y, to_x, to_y, charge: charge / np.sqrt((x - to_x) ** 2 + (y - to_y) ** 2 + 1e-3))
    return [term(x[:, None], y[:, None], x, y, charge).sum(axis=1)]


@program((60_000, 16), (24, 16), pure=True)
def clusters(np: Module, fuse: Fuse, samples: Array, means: Array) -> list[Array]:
    return [np.abs(samples[:, None] - means).sum(axis=-1).argmin(axis=-1)]


@program((20_000, 768), (768,), dtype="f4", pure=True)
def layer_norm(np: Module, fuse: Fuse, rows: Array, gain: Array) -> list[Array]:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return [np.tanh(gain * centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + 1e-5))]


@program((300_000, 40), pure=True)
def rescale_columns(np: Module, fuse: Fuse, table: Array) -> list[Array]:
    low, high = table.min(axis=0), table.max(axis=0)
    return [(table - low) / (high - low)]


@program((3000, 3000), pure=True)
def symmetrise(np: Module, fuse: Fuse, matrix: Array) -> list[Array]:
    return [(matrix + matrix.T) / 2]


@program((2000, 4000), pure=True)
def random_walks(np: Module, fuse: Fuse, steps: Array) -> list[Array]:
    return [np.exp(0.01 * np.cumsum(steps - 1, axis=1)).max(axis=1)]


@program((1200, 1200), (1200, 1200), pure=True)
def matmul(np: Module, fuse: Fuse, a: Array, b: Array) -> list[Array]:
    return [a @ b]


@program((20_000, 16, 16), (20_000, 16, 16), pure=True)
def small_matmuls(np: Module, fuse: Fuse, a: Array, b: Array) -> list[Array]:
    return [a @ b]


@program((10_000,))
def mid_size_loop(np: Module, fuse: Fuse, u: Array) -> list[Array]:
    for _ in range(2000):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.1 * u[1:-1] * (u[1:-1] - u[:-2])
    return [u]


@program((50,), (50,))
def small_loop(np: Module, fuse: Fuse, angle: Array, spin: Array) -> list[Array]:
    for _ in range(10_000):
        spin = 0.999 * spin - 0.01 * np.sin(angle)
        angle = angle + 0.01 * spin
    return [angle, spin]
