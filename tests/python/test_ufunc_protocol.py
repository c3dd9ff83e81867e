"""The methods and options of ufuncs, and `where=` and `initial=` on reductions."""

import itertools

import numpy
import pytest

from support import DTYPES, LARGE, agree, fails, sample, works

FOLDING = ["add", "multiply", "maximum", "minimum", "logical_and", "logical_or"]
ULPS = 64


@pytest.mark.parametrize("name", FOLDING)
def test_reduce_and_accumulate(name):
    for dtype, module in itertools.product(DTYPES, ["np", "numpy"]):
        arrays = {"a": sample((3, 2, 2), dtype), "m": sample((3, 1, 2), "?"), "ulps": ULPS}
        f = f"f = {module}.{name}"
        works(f"{f}; f.reduce(a), f.reduce(a.T, (0, 2), keepdims=True), f.reduce(a, None), f.reduce(a[0, 0])", **arrays)
        works(f"{f}; f.accumulate(a), f.accumulate(a.T, axis=-1), f.reduce(a[:0], initial=1)", **arrays)
        works(f"{f}; f.reduce(a, 1, initial=1), f.reduce(a.T, where=m.T, initial=0), f.reduce(a, None, None)", **arrays)
        works(f"{f}; o = f.reduce(a[::-1]); f.reduce(a, out=o) is o, f.reduce(a, 0, out=(o,)), o", **arrays)
        for other in ("?", "i8", "f8"):
            o = numpy.zeros((2, 2), other)
            if dtype[0] not in "fc" or other == "f8":
                agree(f"{f}; f.reduce(a, out=o), f.accumulate(a, dtype=o.dtype)", o=o, **arrays, native=None)


def test_other_ufuncs_fold_in_numpy():
    works("np.bitwise_or.reduce(m), np.bitwise_and.accumulate(m, 1)", m=sample((3, 4), "?"))
    works("np.subtract.reduce(a), np.bitwise_or.reduce(a), np.add.reduceat(a, [0, 2])", a=sample(5, "i4"), native=False)


def test_outer():
    arrays = {"a": sample((3, 2)), "b": sample(LARGE, "i2"), "z": sample((), "f4")}
    works("np.add.outer(a, b), numpy.less.outer(b, a.T), np.multiply.outer(z, z), np.divmod.outer(a, [1, 2])", **arrays)
    works("o = np.empty((3, 2, 3, 2)); np.subtract.outer(a, a, out=o), np.add.outer(b, z, dtype='f8')", **arrays)
    works("np.add.outer(z, 2.0)", **arrays, native=False)


@pytest.mark.parametrize("size", [4, LARGE])
@pytest.mark.parametrize(
    "source",
    [
        "np.divide(a, b, out=o, where=b != 0) is o",
        "numpy.add(a, 1, out=a, where=m[0]), np.negative(b, o, where=m), np.add(b, 2, out=o, where=True)",
        "np.multiply(a, a[::-1], out=a, where=m), np.less(a[0], 0, out=o, where=numpy.array([[True], [False]]))",
        "np.add(a, b, out=o, where=m, dtype='f4'), np.add(1, 2, out=o, where=m)",
        "np.add(a, 0.5, out=b, casting='unsafe'), np.add(a, a, dtype='i2', casting='unsafe')",
        "np.add(a, b, casting='safe'), np.sqrt(a, casting='no'), np.add(b, 1, out=a, casting='safe')",
        "np.add(a, 1, order='F'), np.abs(a.T, order='C'), np.add(a.T, b.T, order='A'), np.add(a, b[0], order='A')",
        "a.sum(where=m), b.sum(0, initial=3), np.prod(b, 0, where=m, initial=2), numpy.sum(a, 1, where=m[0])",
        "a.max(where=m, initial=-9), np.min(b, 1, initial=0, keepdims=True), m.all(where=m), np.any(b, 0, where=~m)",
        "a.mean(where=m), np.mean(b, 1, where=m, keepdims=True), a.var(1, where=m, ddof=1), np.std(a + 1j, where=m)",
        "a.sum(0, out=o[0], where=m), b.max(0, o[1], initial=2), a.mean(0, out=o[0])",
    ],
)
def test_options(source, size):
    m = sample((2, size), "?")
    m[:, :2] = True
    works(source, a=sample((2, size)), b=sample((2, size), "i4"), o=numpy.ones((2, size)), m=m, ulps=2**13)


def test_every_casting_rule():
    for rule, left, right in itertools.product(["no", "equiv", "safe", "same_kind", "unsafe"], *[DTYPES[::3]] * 2):
        arrays = {"a": sample(3, "u1").astype(left), "b": sample(3, "u1").astype(right), "r": rule, "native": None}
        for call in ("a, b", "a, a, out=b", "a, a, dtype=b.dtype", "a, 1, out=b", "a, 1.5", "a, b[0], dtype=a.dtype"):
            agree(f"np.add({call}, casting=r)", **arrays)
        agree("np.logical_and(a, b, casting=r), np.sqrt(a, casting=r)", **arrays)
        agree("np.less(a, b, casting=r)", **arrays)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("np.add(a, 1, out=a, where=a)", TypeError),
        ("np.add(a, 1, out=a[0], where=a[0] > 0)", ValueError),
        ("np.add(a[0], 1, out=a[0], where=a > 0)", ValueError),
        ("np.add(a, 1, casting='some')", ValueError),
        ("np.maximum.reduce(a, where=a > 0)", ValueError),
        ("np.maximum.reduce(a[:0])", ValueError),
        ("np.add.accumulate(a, None)", ValueError),
        ("np.add.reduce(a, 2)", numpy.exceptions.AxisError),
        ("a[0].sum(where=a > 0)", ValueError),
        ("np.sin.reduce(a)", ValueError),
        ("np.sin.outer(a, a)", ValueError),
    ],
)
def test_refused(source, kind):
    fails(source, kind, a=sample((3, 4)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_a_sum_keeps_an_initial_negative_zero(dtype):
    for options in ("", ", where=np.arange(len(a)) > 1"):
        source = f"total = np.sum(-a, initial=-a[0]{options}); np.signbit(total.real), np.signbit(total.imag)"
        works(source, native=None, a=numpy.zeros(LARGE, dtype))
