"""Running lines of source on NumPy and on ndfuse side by side, and shrinking a list of them that disagrees.

The lines may call `noise` for data, and `same`, `total` and `function` to read. Arithmetic must have NumPy's bits.
So must most float sums on `cpu`. Other float sums may reorder, so they are compared with a sum in higher
precision, and transcendental functions to a few ULP.
"""

import ast
import copy

import numpy

import ndfuse
from sum_orders import has_numpys_bits

DEVICE = ndfuse.stats()["device"]
# For ndfuse and for the driver's library, as the OpenCL specification bounds it.
MOST_ULP = {"cpu": 4, "ndarray": 4}.get(DEVICE, 16)


def extremes(dtype):
    if dtype.kind in "iu":
        low, high, bits = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max, 8 * dtype.itemsize
        return numpy.array([low, low + 1, high, high - 1, high // 2 + 1, 0, 1, bits - 1, bits], dtype)
    limits = numpy.finfo(dtype)
    sizes = [0, 0.5, 1, limits.max, limits.tiny, limits.smallest_subnormal, 1 + limits.eps, numpy.inf, numpy.nan]
    return numpy.array(sizes + [-float(size) for size in sizes], dtype)


def noise(seed, shape, dtype, extreme_share=0.0, order="C"):
    rng, dtype = numpy.random.default_rng(seed), numpy.dtype(dtype)
    if dtype.kind == "b":
        return (rng.random(shape) < 0.5).copy(order)
    if dtype.kind == "c":
        parts = noise(seed, (*shape, 2), f"f{dtype.itemsize // 2}", extreme_share)
        return parts.view(dtype)[..., 0].copy(order)
    values = (rng.uniform(-9, 9, shape) if dtype.kind == "f" else rng.integers(-9, 10, shape)).astype(dtype, order)
    if extreme_share:
        numpy.copyto(values, rng.choice(extremes(dtype), shape), where=rng.random(shape) < extreme_share)
    return values


def indices(seed, extent):
    return numpy.random.default_rng(seed).integers(-extent, extent, extent)


def assert_identical(got, want):
    if got.tobytes() != want.tobytes():
        for part in (numpy.real, numpy.imag):
            numpy.testing.assert_array_equal(part(got), part(want))
            assert (numpy.signbit(part(got)) == numpy.signbit(part(want)))[part(want) == 0].all(), "a zero's sign"


class Pair:
    """The names of one program on each side."""

    def __init__(self):
        shared = {"numpy": numpy, "noise": noise, "indices": indices}
        self.checks, self.reads = [], []
        self.want = shared | {"np": numpy, "same": self.expect, "total": self.expect_sum, "function": self.expect_near}
        self.got = shared | {
            "np": ndfuse,
            "same": self.read,
            "total": lambda terms, axes: self.read(terms.sum(axes)),
            "function": lambda name, x: self.read(getattr(ndfuse, name)(x)),
        }

    def read(self, value):
        self.reads.append(numpy.array(value))

    def expect(self, value, check=assert_identical):
        self.checks.append((numpy.array(value), check))

    def expect_sum(self, terms, axes):
        if DEVICE == "cpu" and has_numpys_bits(terms, axes):
            return self.expect(terms.sum(axes))
        precise, limits = terms.astype("g"), numpy.finfo(terms.dtype)
        scale, exact = abs(precise).sum(axes), precise.sum(axes)

        def check(got, _):
            assert (abs(got - exact) <= 32 * limits.eps * scale)[scale < limits.max].all(), "a sum is off"

        self.expect(terms.sum(axes), check)

    def expect_near(self, name, x):
        exact = getattr(numpy, name)(x.astype("f8"))
        rounded = exact.astype("f4")

        def check(got, _):
            close = abs(got - exact) <= MOST_ULP * numpy.spacing(abs(rounded)).astype("f8")
            assert (close | (got == rounded) | (numpy.isnan(got) & numpy.isnan(exact))).all(), f"{name} is off"

        self.expect(rounded, check)

    def run(self, line):
        """Whether NumPy accepts the line. If it does, ndfuse must, and must read the same."""
        self.checks.clear()
        self.reads.clear()
        code = compile(line, "<program>", "exec")
        try:
            exec(code, self.want)
        except (TypeError, ValueError, OverflowError, IndexError, NameError, AttributeError):
            return False
        exec(code, self.got)
        for got, (want, check) in zip(self.reads, self.checks, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype}{got.shape}"
            check(got, want)
        return True


def failure(lines):
    pair = Pair()
    try:
        for line in lines:
            pair.run(line)
    except Exception as error:
        return error
    return None


def simpler_lines(line):
    """The line with one expression replaced by a part of it."""
    tree = ast.parse(line)
    for outer in ast.walk(tree):
        if isinstance(outer, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call | ast.Subscript | ast.Attribute):
            for inner in ast.iter_child_nodes(outer):
                if isinstance(inner, ast.expr) and not isinstance(inner, ast.Constant | ast.Tuple | ast.Slice):
                    yield ast.unparse(copy.deepcopy(tree, {id(outer): inner}))


def shrink(lines, fails):
    while True:
        before = lines
        for at in reversed(range(len(lines))):
            candidates = ([*lines[:at], line, *lines[at + 1 :]] for line in simpler_lines(lines[at]))
            without = lines[:at] + lines[at + 1 :]
            lines = without if fails(without) else next(filter(fails, candidates), lines)
        if lines == before:
            return lines
