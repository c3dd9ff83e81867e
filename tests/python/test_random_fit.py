"""The numbers that the device draws: their bits, and how well they fit their distributions."""

import hashlib
import itertools
import math

import numpy
import pytest

import ndfuse as np
from ndfuse.random import DevicePhilox
from support import fallbacks

COUNT = 100_000


def draw(call, seed=0, **more):
    with fallbacks(0):
        return numpy.array(eval(f"rng.{call}", {"rng": np.random.default_rng(DevicePhilox(seed)), "n": COUNT, **more}))


def assert_fits(observed, expected):
    """Pearson's test, by the cube root that makes its statistic normal. Rare classes are pooled."""
    observed, expected = numpy.asarray(observed, float), numpy.asarray(expected, float)
    common = expected >= 20
    terms = (observed[common] - expected[common]) ** 2 / expected[common]
    rest = observed.sum() - expected[common].sum()
    assert abs(observed[~common].sum() - rest) <= 5 * math.sqrt(abs(rest)) + 2
    spread = 2 / (9 * terms.size)
    assert (terms.mean() ** (1 / 3) - 1 + spread) / math.sqrt(spread) < 4.5


def assert_uniform(units):
    edges = numpy.concatenate([[0, 0.0003, 0.001, 0.003], numpy.linspace(0.01, 0.99, 99), [0.997, 0.999, 0.9997, 1]])
    assert units.min() >= 0 and units.max() <= 1
    assert_fits(numpy.histogram(units, edges)[0], numpy.diff(edges) * units.size)


class Keyed(DevicePhilox):
    def random_raw(self, size):
        return numpy.array(self.words, "u8")


def test_the_bits_are_the_published_ones():
    """Random123's first vector for Philox4x32-10. The other two need counters that no array reaches."""
    bit_generator = Keyed(0)
    bit_generator.words = [0, 0]
    words = np.random.default_rng(bit_generator).integers(2**64, size=2, dtype="u8")
    assert numpy.array(words).view("u4").tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def normal_below(x):
    return numpy.vectorize(math.erfc)(-x.astype(float) / math.sqrt(2)) / 2


@pytest.mark.parametrize(
    "call, below",
    [
        ("random(n)", lambda x: x),
        ("random(n, 'f4')", lambda x: x),
        ("uniform(-3, 5, n)", lambda x: (x + 3) / 8),
        ("integers(-2**63, 2**62, n)", lambda x: (x + 2.0**63) / (3 * 2.0**62)),
        ("normal(1, 2, n)", lambda x: normal_below((x - 1) / 2)),
        ("standard_normal(n, 'f4')", normal_below),
        ("lognormal(0.5, 3, n)", lambda x: normal_below((numpy.log(x) - 0.5) / 3)),
        ("exponential(3, n)", lambda x: -numpy.expm1(-x / 3)),
        ("gamma(0.5, 4, n)", lambda x: 2 * normal_below(numpy.sqrt(x / 2)) - 1),
        ("standard_gamma(1, n, 'f4')", lambda x: -numpy.expm1(-x)),
        ("gamma(3, size=n)", lambda x: 1 - numpy.exp(-x) * (1 + x + x * x / 2)),
        ("gamma(1e14, size=n)", lambda x: normal_below((x - 1e14) / 1e7)),
        ("beta(0.5, 0.5, n)", lambda x: numpy.arcsin(numpy.sqrt(x)) * 2 / math.pi),
        ("beta(0.05, 1, n)", lambda x: x**0.05),
        ("beta(2, 5, n)", lambda x: 1 - (1 - x) ** 5 * (1 + 5 * x)),
        ("poisson(4e15, n)", lambda x: normal_below((x - 4e15) / math.sqrt(4e15))),
        ("binomial(2**52, 0.75, n)", lambda x: normal_below((x - 3 * 2**50) / math.sqrt(3 * 2**48))),
    ],
)
def test_continuous_distributions_fit(call, below):
    units = below(draw(call))
    assert_uniform(units)
    # Neighbours may share a block of bits, and must still be independent.
    assert_fits(numpy.histogram2d(units[::2], units[1::2], 12, [[0, 1]] * 2)[0].ravel(), [COUNT / 2 / 144] * 144)


def assert_counts_fit(drawn, log_chance):
    assert drawn.min() >= 0
    values = range(drawn.min(), drawn.max() + 1)
    assert_fits(numpy.bincount(drawn - values.start), [drawn.size * math.exp(log_chance(k)) for k in values])


@pytest.mark.parametrize("mean", [0.01, 3, 15.99, 16, 77.7, 1e5])
def test_poisson_fits(mean):
    assert_counts_fit(draw(f"poisson({mean}, n)"), lambda k: k * math.log(mean) - mean - math.lgamma(k + 1))


@pytest.mark.parametrize("n, p", [(1, 0.5), (20, 0.3), (31, 0.5), (32, 0.5), (20, 0.95), (10**6, 2e-5), (5000, 0.8)])
def test_binomial_fits(n, p):
    def log_chance(k):
        return (
            math.lgamma(n + 1)
            - math.lgamma(k + 1)
            - math.lgamma(n - k + 1)
            + k * math.log(p)
            + (n - k) * math.log1p(-p)
        )

    assert_counts_fit(draw(f"binomial({n}, {p}, n)"), log_chance)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_integers_fit(dtype):
    high = 1 if dtype == "?" else numpy.iinfo(dtype).max
    low = max(high - 6, 0)
    drawn = draw(f"integers({low}, {high}, 9000, '{dtype}', True)")
    values, counts = numpy.unique(drawn, return_counts=True)
    assert drawn.dtype == dtype and values.tolist() == list(range(low, high + 1))
    assert_fits(counts, [9000 / values.size] * values.size)


def test_wide_intervals_have_no_bias():
    """Without rejection, every third value of this interval would be twice as likely as the others."""
    assert_fits(numpy.bincount((draw("integers(3 * 2**62, size=9000, dtype='u8')") % 3).astype(int)), [3000] * 3)


def test_the_ends_of_the_ranges():
    for call in (
        "gamma(0, 1, 99)",
        "exponential(0, 99)",
        "poisson(0, 99)",
        "binomial(0, 0.5, 99)",
        "binomial(9, 0, 99)",
    ):
        assert not draw(call).any(), call
    assert (draw("binomial(9, 1, 99)") == 9).all()
    tiny = draw("beta(3e-310, 1e-310, 8000)")
    assert_fits([(tiny == 0).sum(), (tiny == 1).sum()], [2000, 6000])


@pytest.mark.parametrize("method", ["uniform", "normal", "lognormal", "gamma", "beta", "binomial", "poisson"])
def test_an_element_depends_only_on_its_place_and_parameters(method):
    first, second = ([3, 40, 900], [0.2, 0.9]) if method == "binomial" else ([0.3, 2, 40], [50, 60])
    second = second[:1] if method == "poisson" else second
    call = "poisson(a, (500, 1, 3))" if method == "poisson" else f"{method}(a, b, (500, 2, 3))"
    mixed = draw(call, a=np.array(first), b=numpy.array(second)[:, None])
    for (i, a), (j, b) in itertools.product(enumerate(first), enumerate(second)):
        assert (draw(call, a=a, b=b)[:, j, i] == mixed[:, j, i]).all()


@pytest.mark.parametrize("dtype, low, high", [("u1", 3, 174), ("i1", -128, 128), ("i2", -9, 30_000), ("i8", 5, 6)])
def test_integers_are_the_same_with_scalar_and_array_bounds(dtype, low, high):
    call = f"integers(low, {high}, 20_001, '{dtype}')"
    assert (draw(call, low=low) == draw(call, low=[low])).all()


def test_seeded_numbers_do_not_change_between_releases():
    calls = """
        random(999) random(999,'f4') integers(-9,2**63,999) normal(1,2,999) lognormal(0,1,999) exponential(2,999)
        gamma([0.5,3],2,(999,2)) beta([0.5,3],2,(999,2)) binomial([9,999],0.7,(999,2)) poisson([3,99],(999,2))
    """
    digest = hashlib.sha256(b"".join(draw(call, seed=2024).tobytes() for call in calls.split()))
    assert digest.hexdigest()[:16] == "bd9450f158733fbc"
