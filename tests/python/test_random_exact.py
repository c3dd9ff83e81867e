"""Large draws that ndfuse makes itself have NumPy's numbers, and leave NumPy's state."""

import os
import threading

import numpy
import pytest

import ndfuse as np
from support import fallbacks, is_ours

BOTH = ["random(n)", "uniform(-2, 3.3, n)", "standard_normal(n)", "normal(1, 2.5, n)", "lognormal(0.1, 0.5, n)"]
BOTH += ["standard_exponential(n)", "exponential(3, n)", "integers(-3, 7, n)", "integers(3 * 2**30, size=n)"]
BOTH += ["integers(-2**31, 5, n, 'i4')", "integers(2**31, 2**32, n, 'u4')"]
NEW = ["gamma(0.4, 2, n)", "standard_gamma(3, n)", "beta(2, 5, n)", "binomial(20, 0.3, n)", "binomial(900, 0.6, n)"]
NEW += ["poisson(3, n)", "poisson(40, n)"]
LEFT = ["poisson(0, n)", "binomial(5, 0, n)", "gamma(0, 1, n)", "integers(4, 5, n)", "integers(2**40, size=n)"]
LEFT += ["random(n, 'f4')", "standard_exponential(n, method='inv')", "integers(9, size=n, dtype='i2')"]
SIZES = [12_000, 12_481, (257, 301), 200_001]


@pytest.fixture(autouse=True)
def on_cpu():
    with np.use("cpu"):
        yield


def state_of(generator):
    state = generator.get_state(legacy=False) if hasattr(generator, "get_state") else generator.bit_generator.state
    return {**state, "state": {name: numpy.asarray(value).tolist() for name, value in state["state"].items()}}


def check(kind, draw, sizes, native=True):
    ours, theirs = getattr(np.random, kind)(7), getattr(numpy.random, kind)(7)
    draw = draw.replace("integers", "randint") if kind == "RandomState" else draw
    # The small draws between them leave half a word and a spare normal number, at every other turn.
    small = "normal(), rng.random(3), rng." + ("randint(9)" if kind == "RandomState" else "integers(9)")
    for n in sizes:
        with fallbacks(0 if native else 1):
            got = eval(f"rng.{draw}", {"rng": ours, "n": n})
        want = eval(f"rng.{draw}", {"rng": theirs, "n": n})
        assert is_ours(got) and (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())
        assert state_of(ours) == state_of(theirs)
        for rng in ours, theirs:
            eval(f"rng.{small}", {"rng": rng})


@pytest.mark.parametrize("kind", ["default_rng", "RandomState"])
@pytest.mark.parametrize("draw", BOTH)
def test_the_common_distributions(kind, draw):
    check(kind, draw, SIZES)


@pytest.mark.parametrize("draw", NEW)
def test_the_distributions_that_gain_from_threads(draw):
    check("default_rng", draw, SIZES[2:], native=len(os.sched_getaffinity(0)) > 1)


@pytest.mark.parametrize("draw", LEFT)
def test_the_rest_are_left_to_numpy(draw):
    check("default_rng", draw, [70_000], native=False)


def test_the_global_generator_and_out():
    np.random.seed(3)
    with fallbacks(0):
        got = np.random.randn(300, 301), np.random.rand(20_000)
    numpy.random.seed(3)
    assert (got[0] == numpy.random.randn(300, 301)).all() and (got[1] == numpy.random.rand(20_000)).all()
    out = np.ones(50_000)
    doubled = out * 2
    assert np.random.default_rng(1).random(out=out) is out and (doubled == 2).all()
    assert (out == numpy.random.default_rng(1).random(50_000)).all()


def test_threads_that_share_a_generator_get_different_stretches():
    rng, got = np.random.default_rng(5), []
    threads = [threading.Thread(target=lambda: got.append(rng.random(100_000).tobytes())) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert sorted(got) == sorted(row.tobytes() for row in numpy.random.default_rng(5).random((4, 100_000)))
