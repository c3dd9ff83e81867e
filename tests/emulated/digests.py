"""Prints a digest of each result that should have the same bits on every processor. It is run under the runner."""

import hashlib

import numpy as np

UNARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsinh arctanh arcsin arccos arctan cbrt sqrt"
BINARY = "arctan2 hypot power divide floor_divide remainder fmod maximum copysign less"


def show(name, result):
    print(name, hashlib.sha256(np.asarray(result).tobytes()).hexdigest()[:16])


def relax(grid):
    for i in range(1, len(grid) - 1):
        for j in range(1, len(grid) - 1):
            grid[i, j] = (grid[i - 1, j] + grid[i, j - 1]) * 0.3 + grid[i + 1, j] * grid[i, j + 1] / 3
    return grid


for dtype in ["f4", "f8"]:
    rng = np.random.default_rng(1)
    x, y = (rng.random(100_003, dtype) * 0.98 + 0.01 for _ in range(2))
    for name in UNARY.split():
        show(f"{name} {dtype}", getattr(np, name)(x))
    for name in ["exp", "log", "sin", "cos", "tan", "tanh", "arccosh", "arctan", "cbrt"]:
        show(f"{name} {dtype} of larger numbers", getattr(np, name)(1 + 70 * x))
    for name in BINARY.split():
        show(f"{name} {dtype}", getattr(np, name)(30 * x, 4 * y - 2))
    z, table = x + 1j * y, x[:100_000].reshape(250, 400)
    show(f"complex {dtype}", np.exp(z) * z / (z + 1))
    show(f"formula {dtype}", np.where(x > y, x * y + 0.1, np.floor(9 * x[::-1]) - y * y))
    show(f"sum {dtype}", (x * y + x).sum())
    show(f"sums of rows {dtype}", (table * table).sum(1))
    show(f"sums of columns {dtype}", (table * table).sum(0))
    show(f"scan {dtype}", x.cumsum())
    show(f"compiled loop {dtype}", relax(table[:90, :90].copy()))
    show(f"draw {dtype}", np.random.default_rng(np.random.DevicePhilox(1)).standard_normal(20_000, dtype))
