"""Seeded float sums, each taken in several ways that must give the same bits, and NumPy's where that is promised.

`python sum_orders.py FIRST COUNT` prints a digest of the results, to compare between settings.
"""

import hashlib
import json
import math
import random
import sys

import numpy

import ndfuse

# Extents next to the lanes, the blocks, the tiles and the sections of a sum.
EXTENTS = [1, 2, 3, 7, 8, 9, 15, 16, 17, 33, 64, 65, 127, 129, 300, 1023, 1025, 2049, 4096, 4097, 9001, 70001]
MOST_ELEMENTS = 300_000
OPERANDS = [
    "a",
    "a * b",
    "wide[..., 1:]",
    "wide[..., 1:] - wide[..., :-1]",
    "a * turned",
    "a * thin",
    "turned * thin",
    "(a * b).astype(a.dtype, order='F')",
    "a[::-1] + b",
    "np.where(a.real > 0, wide[..., 1:], thin)",
]
# Each leaves in `s` the sum of `z()`, which makes the operand anew.
WAYS = [
    "s = z().sum(**along)",
    "v = z(); np.flush(); s = v.sum(**along)",
    "v = z(); s = v.sum(**along); others = [v.real.max(**along), (v * turned).sum(**along), v.mean(**along)]",
    "v = z(); s = v.sum(**along); others = [(v.real > 0).cumsum(axes[0]), (v * 0).prod(**along)]",
    "v = z(); s = v.sum(**along); others = v * s; del v",
    "v = z(); s = v.sum(**along); del v; b *= 1",
]


def draw(rng):
    while True:
        shape = [rng.choice(EXTENTS) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
        if math.prod(shape) <= MOST_ELEMENTS:
            break
    first = rng.randrange(len(shape))
    axes = tuple(axis for axis in range(len(shape)) if axis == first or rng.random() < 0.5)
    return shape, axes, rng.choice("ddddffeDF"), rng.choice(OPERANDS)


def arrays(seed, shape, dtype):
    rng = numpy.random.default_rng(seed)

    def noise(shape):
        parts = rng.uniform(-1, 1, (2, *shape))
        return (parts[0] + 1j * parts[1] if dtype in "DF" else parts[0]).astype(dtype)

    named = {"a": noise(shape), "b": noise(shape), "wide": noise([*shape[:-1], shape[-1] + 1])}
    return named | {"turned": noise(shape[::-1]).T, "thin": noise([*shape[:-1], 1])}


def has_numpys_bits(operand, axes):
    """What docs/guarantees.md promises."""
    order = sorted((at for at in range(operand.ndim) if operand.shape[at] > 1), key=lambda at: abs(operand.strides[at]))
    row = order[: next((n for n, axis in enumerate(order) if axis not in axes), len(order))]
    terms, length = (math.prod(operand.shape[axis] for axis in some) for some in (axes, row))
    if terms == length:
        return operand.flags.forc or len(row) == 1 or length <= 8192
    return operand.flags.forc and terms <= 4096 and operand.dtype.char in "dD"


def check(seed, digest):
    shape, axes, dtype, operand = draw(random.Random(seed))
    names = {"np": ndfuse, "axes": axes, "along": {"axis": axes, "keepdims": True}}
    names |= {name: ndfuse.array(array) for name, array in arrays(seed, shape, dtype).items()}
    exec(f"z = lambda: {operand}", names)
    case, sums = f"seed {seed}: ({operand}).sum({axes}) of {dtype}{shape}", []
    # The second time, the plan is replayed.
    for way in [WAYS[0], *WAYS]:
        exec(way, names)
        ndfuse.flush()
        sums.append(numpy.array(names["s"]).tobytes())
        assert sums[-1] == sums[0], f"{case} differs in: {way}"
    digest.update(sums[0])
    stored = numpy.asarray(names["z"]())
    if not has_numpys_bits(stored, axes):
        return False
    for call in ["sum", "mean", "var", "std"] if dtype == "d" else ["sum"]:
        got, want = (getattr(array, call)(axes) for array in (names["z"](), stored))
        assert numpy.array(got).tobytes() == want.tobytes(), f"{case}: {call} is not NumPy's"
    return True


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    digest = hashlib.sha256()
    as_numpy = sum(check(seed, digest) for seed in range(first, first + count))
    print(json.dumps(ndfuse.stats() | {"digest": digest.hexdigest(), "as_numpy": as_numpy}))
