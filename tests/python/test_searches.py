"""The functions that `cpu` composes only for large arrays, compared with NumPy."""

import numpy
import pytest

import ndfuse as np
from support import fallbacks, run_interpreter, works

RNG = numpy.random.default_rng(0)
SIZE = 40_000
KNOTS = numpy.cumsum(RNG.uniform(0.1, 1, 30)) - 8
# Points between the knots, on them, beyond them, and some that are not finite.
POINTS = RNG.permutation([*RNG.uniform(-10, 12, SIZE - 34), *KNOTS, numpy.nan, numpy.inf, -numpy.inf, -0.0])
FINITE = numpy.nan_to_num(POINTS, posinf=3, neginf=-3)


def compare(source, is_native=True, rtol=0, **arrays):
    want = eval(source, {"np": numpy, **{name: array.copy() for name, array in arrays.items()}})
    before = np.stats()
    got = eval(source, {"np": np, **{name: np.array(array) for name, array in arrays.items()}})
    left = sum(np.stats()[count] - before[count] for count in ("fallbacks", "library_calls"))
    assert (left == 0) == is_native, source
    for ours, theirs in zip(*((one if type(one) is tuple else [one]) for one in (got, want)), strict=True):
        assert type(ours) is np.ndarray
        assert (ours.dtype, ours.shape, ours.strides) == (theirs.dtype, theirs.shape, theirs.strides), source
        numpy.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol, err_msg=source)
        assert rtol or numpy.array_equal(numpy.signbit(ours[ours == 0]), numpy.signbit(theirs[theirs == 0]))


def test_interp():
    values = numpy.where(RNG.random(30) < 0.2, -0.0, RNG.normal(size=30))
    for source in "np.interp(x, k, v)", "np.interp(x, k, v, -1, 2.5)", "np.interp(x.reshape(-1, 400).T, list(k), v)":
        compare(source, rtol=1e-15, x=POINTS, k=KNOTS, v=values)
    compare("np.interp(x, k, v)", rtol=1e-15, x=FINITE.astype("i4"), k=KNOTS.astype("f4"), v=numpy.arange(30))
    for source in "np.interp(x, k[::-1], v)", "np.interp(x, k, v * 1j).real.copy()", "np.interp(x, k, v, period=3)":
        compare(source, is_native=False, x=FINITE, k=KNOTS, v=values)
    compare("np.interp(x, k, v)", is_native=False, x=POINTS, k=KNOTS, v=numpy.where(values > 1, numpy.inf, values))


def test_digitize_and_isin():
    for source in [
        "np.digitize(x, k), np.digitize(x, k, True), np.digitize(x.reshape(200, -1).T, [0, 0, 1])",
        "np.isin(x, k), np.isin(x, x[:999].reshape(3, -1), invert=True), np.isin(x.reshape(200, -1).T, [0])",
    ]:
        compare(source, x=POINTS, k=KNOTS)
        compare(source, x=POINTS.astype("f4"), k=KNOTS)
    compare("np.digitize(x, k[::-1])", is_native=False, x=POINTS, k=KNOTS)
    with pytest.raises(ValueError, match="monotonic"):
        np.digitize(np.array(POINTS), [0, 2, 1])


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_histogram2d(dtype):
    x, y = FINITE.astype(dtype), FINITE[::-1].astype(dtype)
    for options in "", "(3, 17)", "8, [[-2, 2], [0, 16]]", "weights=x":
        compare(f"np.histogram2d(x, y, {options})", rtol=1e-12, x=x, y=y)
    compare("np.histogram2d(x, y, 4, [[0, 1], [-1, 1]])", x=POINTS, y=FINITE)
    with pytest.raises(ValueError, match="not finite"):
        np.histogram2d(np.array(POINTS), np.array(FINITE))


def test_covariance_and_correlation():
    for source in [
        "np.cov(m), np.cov(m.T, rowvar=False), np.cov(m, bias=True), np.cov(m, m[0], ddof=3), np.cov(m[0], m[1])",
        "np.corrcoef(m), np.corrcoef(m.T, m[:2].T, False), np.corrcoef(m[0], m[0] * -2), np.cov(m.astype('f4'))",
    ]:
        compare(source, rtol=1e-12, m=RNG.normal(5, 2, (3, SIZE)))


@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_large_sorts(dtype):
    a = (RNG.random((3, 2, 70_000)) * 1000).astype(dtype)
    is_shared = np._native.threads_in_use() > 1 or np.stats()["device"] != "cpu"
    compare("np.sort(a), np.sort(a, None), np.sort(a.T, 0), np.sort(a.reshape(1, -1))", is_shared, a=a)
    compare("a.sort(1) or a", is_shared, a=a)
    if dtype == "f8" and np.stats()["device"] == "cpu":
        compare("np.sort(a, None)", is_native=False, a=numpy.where(a < 5, a * 0 * (-1) ** (a // 1), a))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_large_medians_quantiles_and_distinct_values(dtype):
    a = (RNG.normal(size=(8, 50, 61)) * 99).astype(dtype)
    arrays = [a] if dtype == "i8" else [a, numpy.where(a > 350, numpy.nan, a), numpy.where(abs(a) < 30, a * 0, a)]
    sources = ["np.median(a), np.median(a, 0), np.median(a[0].T.repeat(9, 1), 1), np.median(a.T, 1, keepdims=True)"]
    sources += ["np.percentile(a, [5, 50, 95], (0, 2)), np.quantile(a, numpy.float64(0.3)), np.unique(a)"]
    for array in arrays if np.stats()["device"] == "cpu" else []:
        for source in sources:
            works(source, native=None, a=array)
    with fallbacks(0 if np.stats()["device"] == "cpu" else 3):
        np.median(ours := np.array(a)), np.percentile(ours, [1, 2]), np.unique(ours.astype(int))


@pytest.mark.parametrize("degree", [1, 5])
def test_polyfit_has_numpys_bits(degree):
    is_native = np.stats()["device"] == "cpu"
    compare(f"np.polyfit(x, y, {degree}), np.polyfit(x[::3], x[::-3], {degree})", is_native, x=FINITE, y=FINITE**2)
    with pytest.warns(numpy.exceptions.RankWarning):
        np.polyfit(np.ones(SIZE), np.array(FINITE), degree)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_real_transforms_of_half_the_length(dtype):
    # `cpu` leaves fewer rows of a transform along one axis to NumPy.
    a = RNG.normal(0, 9, (29 if np.stats()["device"] == "cpu" else 4, 90, 202)).astype(dtype)
    spectrum = numpy.fft.fft(a)
    calls = ["rfft(a)", "rfft(a, 300, 1)", "rfft2(a, norm='ortho')", "rfftn(a.T)", "rfft(a[:, ::-1], 200)"]
    for call in [*calls, "irfft(z)", "irfft(z, 202)", "irfft(z, 500, 1)", "irfftn(z.T)", "irfft(a, norm='forward')"]:
        want = eval(f"numpy.fft.{call}", {"numpy": numpy, "a": a, "z": spectrum})
        got = eval(f"np.fft.{call}", {"np": np, "a": np.array(a), "z": np.array(spectrum)})
        assert (got.dtype, got.shape, got.strides) == (want.dtype, want.shape, want.strides), call
        assert abs(got - want).max() <= 8 * numpy.finfo(want.dtype).eps * abs(want).max(), call


SPECIAL = """
import threading, warnings, numpy as np, scipy.special as special
warnings.simplefilter("error")
x = np.random.default_rng(0).normal(0, 9, (300, 301))
x[0, :6] = x[-1, -6:] = np.nan, np.inf, -np.inf, 1e30, -0.0, -3
threads, start = [], threading.Thread.start
threading.Thread.start = lambda thread: threads.append(start(thread))
for function in special.erf, special.erfc, special.expit, special.gammaln, special.ndtri, special.digamma:
    for given in x, x.astype("f4"), x.T, x[0], x[1, 1]:
        print(hash(function(given).tobytes()), function(given).dtype)
try:
    with special.errstate(all="raise"):
        special.gammaln(x)
except special.SpecialFunctionError as error:
    print(error)
print(len(threads))
"""


def test_threads_share_scipys_functions():
    settings = {"PYTHONHASHSEED": "0", "NDFUSE_THREADS": "2", "NDFUSE_DEVICE": "cpu"}
    runs = (run_interpreter([*runner, "-c", SPECIAL], **settings) for runner in ([], ["-m", "ndfuse"]))
    (*theirs, none), (*ours, some) = (run.stdout.splitlines() for run in runs)
    assert ours == theirs and len(ours) == 31 and (none, some) == ("0", "24")
