"""Machine code that loads operands with gaps and sums down columns, on arrays large enough to have it."""

import itertools
import warnings

import numpy
import pytest

import ndfuse as np


def pair(shape, dtype="f8", seed=0):
    values = numpy.random.default_rng(seed).uniform(-2, 2, shape).astype(dtype)
    return np.array(values), values


def assert_same(ours, theirs):
    numpy.testing.assert_array_equal(numpy.asarray(ours), theirs, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("step", [2, 3, 7, -1, -2])
def test_an_update_of_a_view_with_gaps_leaves_the_gaps_alone(step, dtype):
    (a, a_numpy), (b, b_numpy) = pair((301, 1603), dtype), pair((301, 1603), dtype, seed=1)
    for x, y in (a, b), (a_numpy, b_numpy):
        x[:, ::step] += x[:, ::step] * y[::-1, ::step] - 3
    assert_same(a, a_numpy)


def test_an_update_with_gaps_warns_on_the_right_line_and_runs_once():
    def update(x):
        inverse = 1 / x[::2]
        x[::2] += inverse / (x[::2] - 5) * 2
        return numpy.asarray(x)

    values = numpy.linspace(10, 20, 400_000)
    values[200_000:220_000:500] = 5
    results = []
    for x in np.array(values), values.copy():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results.append((update(x), [(str(warning.message), warning.lineno) for warning in caught]))
    assert_same(results[0][0], results[1][0])
    assert results[0][1] == results[1][1] != []


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [2, 3, 7, 8, 11, 16])
@pytest.mark.parametrize("count", [16, 37])
def test_a_fused_sum_over_a_short_axis_has_numpys_bits(count, length, dtype):
    points, centres = pair((3001, length), dtype), pair((count, length), dtype, seed=1)
    assert_same(*(((p[:, None] - c) ** 2).sum(axis=2) for p, c in zip(points, centres, strict=True)))


@pytest.mark.parametrize("shape", [(4000, 19), (300, 1100), (40, 50, 70)])
def test_fused_sums_down_columns_have_numpys_bits(shape):
    for axis in range(len(shape) - 1):
        sums = [[(x * x - 1).sum(axis), abs(x).sum(axis)] for x in pair(shape)]
        for ours, theirs in zip(*sums, strict=True):
            assert_same(ours, theirs)


@pytest.mark.parametrize("shape", [(300, 301), (40, 2500), (20, 60, 70)])
def test_a_sum_of_terms_that_are_also_stored_has_numpys_bits(shape):
    results = []
    for x, y in zip(pair(shape), pair(shape, seed=1), strict=True):
        terms = x[1:, ..., 1:] * y[1:, ..., :-1]
        results.append([terms.sum(), terms])
        terms = x[1:, ..., 1:] / y[1:, ..., :-1]
        results[-1] += [terms.sum((-2, -1)), terms]
    for ours, theirs in zip(*results, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(700, 700), (130, 3001), (3001, 130), (9, 20_000), (997, 23)])
def test_a_fused_sum_over_transposed_and_sliced_operands_has_numpys_bits(shape, dtype):
    results = []
    for x, y in zip(pair(shape, dtype), pair(shape[::-1], dtype, seed=1), strict=True):
        sums = [(x * y.T).sum(keepdims=True), (x[:, 1:] - x[:, :-1]).sum(keepdims=True)]
        kept = x + y.T
        results.append([*sums, kept.sum(), kept.max(), kept])
    for ours, theirs in zip(*results, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4"])
def test_short_rows_with_gaps_however_the_tasks_fall(dtype):
    rng = numpy.random.default_rng(0)
    for planes, cols, size in itertools.product([1, 2, 3], [3, 17, 31, 60], range(15_000, 75_000, 2_500)):
        plain = rng.integers(0, 9, (planes + 1, size // planes // cols + 1, cols + 1)).astype(dtype)
        got, want = (a[:-1, :-1, :-1] * a[1:, 1:, 1:] for a in (np.array(plain), plain))
        assert numpy.array_equal(got, want), plain.shape
