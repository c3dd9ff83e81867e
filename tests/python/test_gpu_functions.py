"""The functions that are composed for devices only, and the small parts of large arrays that NumPy is given."""

import os

import numpy
import pytest

import ndfuse as np
from support import assert_same, fails, fallbacks, sample, works

# PoCL takes long to build their kernels, so it is left to the long test run.
DEVICES = [*{"cuda0"} & set(np.devices()), *(["opencl0:0"] if os.environ.get("NDFUSE_TEST_ALL") else [])]


@pytest.fixture(autouse=True, params=DEVICES)
def device(request):
    with np.use(request.param):
        yield


def with_nans(shape, dtype):
    values = sample(shape, dtype)
    values.flat[5::601] = numpy.nan
    return values


def is_weak(a):
    """Whether a lone fraction is interpolated here. In older releases NumPy rounded it to the array's type first."""
    return a.itemsize == 8 or a.dtype.kind != "f" or numpy.lib.NumpyVersion(numpy.__version__) >= "2.4.6"


ARRAYS = [sample((6, 5, 7)), with_nans((6, 5, 70), "f4"), sample((4, 3, 9), "i2"), sample((2, 2, 3), "u1")]


@pytest.mark.parametrize("a", ARRAYS, ids=lambda a: a.dtype.name)
def test_medians_and_quantiles(a):
    for options in ("", ", axis=0", ", axis=(0, 2), keepdims=True", ", keepdims=True"):
        works(f"np.median(a{options})", a=a)
        for call in ("percentile(a, 37.5", "percentile(a, [0, 50, 100]", "quantile(a, 0.9", "quantile(a, [1.0, 0.26]"):
            works(f"np.{call}{options})", a=a, native=True if "[" in call or is_weak(a) else None)
    works("np.percentile(a, 20), np.quantile(a, numpy.float64(0.5))", a=a, native=None)


def test_the_rest_of_their_calls_are_numpys():
    a = sample((4, 5))
    for source in (
        "np.quantile(a, 1)",
        "np.percentile(a, 5, method='lower')",
        "np.median(a[:0])",
        "np.unique(a, axis=0)",
    ):
        works(source, a=a, native=False)
    for source in ("np.percentile(a, 101)", "np.partition(a, 5)", "np.convolve(a, a)", "np.convolve(a[0], a[0, :0])"):
        fails(source, ValueError, a=a)


@pytest.mark.parametrize("a", [*ARRAYS, sample(9, "?")], ids=lambda a: a.dtype.name)
def test_unique(a):
    works("np.unique(a), np.unique(a, True, True, True), np.unique(a, return_counts=True, equal_nan=False)", a=a)


def test_partitions():
    a = sample((6, 50))
    works(
        "np.partition(a, 7)[:, 7] + 0, np.partition(a, [-1, 2], axis=0)[2] + 0, np.partition(a, 99, axis=None)[99]", a=a
    )
    works("np.argpartition(a, 7)[:, 7] + 0, a.argpartition(0, axis=0)[0] + 0", a=a)
    works("b = a.copy(); b.partition(3); np.sort(b[:, :3]), b[:, 3] + 0", a=a)


@pytest.mark.parametrize("dtype", ["f8", "c8", "i1"])
def test_convolve_and_correlate(dtype):
    for lengths in [(20, 1), (20, 4), (5, 20), (4, 20), (14, 14), (30, 15)]:
        a, v = (sample(length, "i1", seed).astype(dtype) for seed, length in enumerate(lengths))
        v = v * (1 + 2j if dtype == "c8" else 1)
        for mode in ("full", "same", "valid"):
            works(f"np.convolve(a, v, '{mode}'), np.correlate(a, v, '{mode}')", a=a, v=v)
    works("np.convolve(a, [1, 2])", a=sample(9, dtype), ulps=4)


def test_an_infinite_weight_does_not_meet_the_padding():
    works("np.convolve(a, v)", a=numpy.ones(5), v=numpy.array([1, numpy.inf]), native=False)


def test_seeded_uniform_numbers_are_numpys():
    ours, theirs = np.random.default_rng(5), numpy.random.default_rng(5)
    for draw in (lambda g: g.random((3, 4096)), lambda g: g.uniform(-2, 7, 13_001)):
        # Half a word is kept from this, through the draw.
        assert ours.integers(9, dtype="i4") == theirs.integers(9, dtype="i4")
        with fallbacks(0):
            drawn = draw(ours)
        assert_same(drawn, draw(theirs))
    assert ours.bit_generator.state == theirs.bit_generator.state


def test_numpy_still_writes_and_views_small_parts():
    works("np.fft.hfft(a[:5]), np.nanmedian(a[:6].reshape(2, 3), 0, a[:3])", a=sample(5000), native=False, ulps=4)
    works("np.trim_zeros(a[:5])[0] = 7; np.add.reduceat(a[:9], [0, 2], out=a[:2])", a=sample(5000), native=False)
