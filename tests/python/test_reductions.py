"""Reductions, running totals and matrix products."""

import itertools

import numpy
import pytest

from support import DTYPES, agree, fails, sample, works

FOLDS = ["sum", "prod", "min", "max", "mean", "var", "std", "any", "all"]
ALONG_ONE_AXIS = ["argmin", "argmax", "cumsum", "cumprod"]
# Sums may be taken in another order than NumPy's.
ULPS = 64


@pytest.mark.parametrize("name", FOLDS + ALONG_ONE_AXIS)
def test_every_dtype_and_axis(name):
    for dtype, axis in itertools.product(DTYPES, [None, 0, 1, -1]):
        a = sample((2, 3, 2), dtype)
        works(f"a.{name}(axis), np.{name}(a, axis=axis), numpy.{name}(a, axis)", a=a, axis=axis, ulps=ULPS)


@pytest.mark.parametrize("name", FOLDS)
def test_several_axes_and_keepdims(name):
    for axis, keepdims, view in itertools.product([None, (), (0, 2), (-1, 0, 1), 1], [False, True], ["a", "a.T[::-1]"]):
        works(f"{view}.{name}(axis=axis, keepdims=k)", a=sample((3, 4, 2)), axis=axis, k=keepdims, ulps=ULPS)


@pytest.mark.parametrize("name", FOLDS + ALONG_ONE_AXIS)
def test_large(name):
    a = sample((70, 90), "i4")
    works(f"(a + 1).{name}(), a.{name}(0), a.T.{name}(0), a[::-1, ::2].{name}(1)", a=a, ulps=ULPS)


@pytest.mark.parametrize("name", FOLDS + ALONG_ONE_AXIS)
def test_empty_and_zero_dimensional(name):
    for shape, axis in itertools.product([(0,), (0, 3), (3, 0), ()], [None, 0, 1]):
        agree(f"a.{name}(axis)", a=sample(shape), axis=axis, native=None)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "cumsum"])
def test_dtype_argument(name):
    for given, wanted in itertools.product(["?", "u1", "i8", "f4", "c16"], DTYPES):
        a = abs(sample((3, 2))).astype(given)
        agree(f"a.{name}(axis=0, dtype=t)", a=a, t=wanted, ulps=2**30 if given == "f4" else ULPS, native=None)
    works(f"a.{name}(dtype='f8')", a=sample(9, "i2"), ulps=ULPS)


@pytest.mark.parametrize("name", FOLDS + ALONG_ONE_AXIS)
def test_out(name):
    a = sample((3, 4))
    natural = getattr(a, name)(axis=0)
    works(f"a.{name}(axis=0, out=o) is o", a=a, o=numpy.zeros_like(natural), ulps=ULPS)
    for given, dtype in itertools.product(["i1", "f8"], ["?", "i4", "f8", "c16"]):
        o = numpy.zeros(natural.shape, dtype)
        agree(f"np.{name}(a, axis=0, out=o) is o", a=a.astype(given), o=o, ulps=ULPS, native=None)
    fails(f"a.{name}(axis=0, out=o)", ValueError, a=a, o=numpy.zeros(7, natural.dtype))


def test_options():
    a = sample((3, 4))
    works("a.var(ddof=1), np.std(a, 0, None, None, 2), np.amax(a), np.amin(a, 1)", a=a, ulps=ULPS)
    works("a.argmax(1, keepdims=True), a.argmin(keepdims=True), np.sum([[1, 2], [3, 4]], 0)", a=a)
    works("a.max(out=a[0, 0, ...])", a=a)
    works("a.sum(initial=5), a.max(where=a < 0, initial=-9)", a=a, ulps=ULPS)
    works("a.var(ddof=12)", a=a, ulps=ULPS, native=False)
    fails("a.sum(2)", numpy.exceptions.AxisError, a=a)
    fails("a.sum((0, 0))", ValueError, a=a)
    fails("a.sum([0])", TypeError, a=a)
    fails("a.argmax((0, 1))", TypeError, a=a)


def test_nan():
    a = numpy.array([[1, numpy.nan, 3], [numpy.nan, 0, -1]])
    works("a.max(), a.min(0), a.argmax(), a.argmin(1), a.sum(0), a.any(), a.all(0)", a=a)


def test_matmul_of_every_pair_of_dtypes():
    for left, right in itertools.product(DTYPES, DTYPES):
        works("a @ b", a=sample((3, 4), left), b=sample((4, 2), right, seed=1), ulps=ULPS)


def test_matmul_and_dot_of_every_shape():
    shapes = [(), (4,), (3,), (3, 4), (4, 4), (4, 0), (0, 4), (2, 4, 4), (3, 1, 4, 4), (3, 4, 4)]
    for left, right in itertools.product(shapes, shapes):
        arrays = {"a": sample(left, "i8"), "b": sample(right, "i8", seed=1)}
        agree("a @ b", **arrays)
        agree("a @= b; a", **arrays, native=None)
        agree("np.dot(a, b)", **arrays, native=bool(left and right))


@pytest.mark.parametrize(
    "source",
    [
        "a.T @ b[::-1]",
        "a.dot(b)",
        "numpy.matmul(a, b)",
        "numpy.ones((2, len(a))) @ a",
        "np.matmul(a, b, out=a) is a",
        "np.dot(a, b, out=b) is b",
        "np.matmul(a, b, dtype='c16')",
        "a @= b; a",
    ],
)
@pytest.mark.parametrize("side", [3, 70])
def test_matmul_forms(source, side):
    works(source, a=sample((side, side), "i1").astype("f8"), b=sample((side, side), "i1", seed=1).astype("f8"))
