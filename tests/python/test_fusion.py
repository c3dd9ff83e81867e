"""Counts of kernels, allocations and compilations on the `cpu` device."""

import numpy
import pytest

import ndfuse as np
from counting import Counted, noise, on_both


@pytest.fixture(autouse=True)
def on_cpu():
    with np.use("cpu"):
        np.flush()
        yield


def test_a_formula_with_named_parts_is_one_kernel_and_one_array():
    def formula(np, x, y):
        radius = np.sqrt(x * x + y * y)
        damped = np.exp(-radius)
        return [np.where(radius > 2, damped * np.sin(radius), damped / radius)]

    counted = on_both(formula, (50_000,), (50_000,))
    assert (counted.kernels, counted.allocations) == (1, 1)


def test_updates_in_place_are_one_kernel_and_allocate_nothing():
    def steps(np, x, v):
        for _ in range(10):
            v -= 0.1 * x
            x[...] += 0.1 * v
        return x, v

    counted = on_both(steps, (50_000,), (50_000,))
    assert (counted.kernels, counted.allocations) == (1, 0)


def test_a_stencil_in_place_needs_no_temporary():
    def smooth(np, g):
        g[1:-1, 1:-1] = 0.25 * (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2])
        g[3:] += 0.5 * g[:-3]
        return [g]

    counted = on_both(smooth, (700, 500))
    assert (counted.kernels, counted.allocations) == (1, 0)


def test_normalising_rows_is_one_launch_and_one_array():
    def normalise(np, table):
        weights = np.exp(table - table.max(axis=1, keepdims=True))
        shares = weights / weights.sum(axis=1, keepdims=True)
        return [(shares - shares.mean(axis=1, keepdims=True)) / shares.std(axis=1, keepdims=True)]

    counted = on_both(normalise, (3000, 100))
    assert (counted.kernels, counted.allocations) == (1, 1)


def test_distances_to_centres_never_reach_memory():
    def assign(np, points, centres):
        return [np.square(points[:, None] - centres).sum(axis=-1).argmin(axis=-1)]

    counted = on_both(assign, (5000, 6), (20, 6))
    assert (counted.kernels, counted.allocations) == (1, 1)


def test_pairwise_terms_never_reach_memory_though_they_have_names():
    (x, plain_x), (y, plain_y) = noise(2500), noise(2500, seed=1)
    before = np.stats()
    dx, dy = x - x[:, None], y - y[:, None]
    strength = 1 / np.sqrt(dx**2 + dy**2 + 0.1)
    push_x, push_y = (dx * strength).sum(axis=1), (dy * strength).sum(axis=1)
    got = numpy.asarray(push_y)
    after = np.stats()
    assert (after["kernels"], after["allocations"]) == (before["kernels"] + 1, before["allocations"] + 2)
    assert after["used_bytes"] - before["used_bytes"] < 3 * x.nbytes
    near_x, near_y = plain_x - plain_x[7], plain_y - plain_y[7]
    assert push_x[7] == pytest.approx((near_x / numpy.sqrt(near_x**2 + near_y**2 + 0.1)).sum())
    assert got[7] == pytest.approx((near_y / numpy.sqrt(near_x**2 + near_y**2 + 0.1)).sum())
    x[...] = 0
    numpy.testing.assert_array_equal(dx[7], near_x)


def test_a_recipe_that_is_read_again_and_again_gets_stored():
    a, plain = noise(50_000)
    shifted = a + 1
    before = np.stats()["used_bytes"]
    grown = []
    for _ in range(4):
        assert shifted.max() == plain.max() + 1
        grown.append(np.stats()["used_bytes"] - before >= a.nbytes)
    assert grown == [False, False, True, True]


@pytest.mark.parametrize("reads", [False, True])
def test_a_long_loop_compiles_a_fixed_number_of_kernels_in_flat_memory(reads):
    u, plain = noise(5000)

    def advance(u, steps):
        for step in steps:
            flux = 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
            u[1:-1] += flux
            u = u * 0.999 + 1e-6 * step
            if reads:
                assert u.max() > 0
            yield u

    compilations, held = [], []
    for step, state in enumerate(advance(u, range(10_000))):
        if step % 50 == 0:
            stats = np.stats()
            compilations.append(stats["compilations"])
            held.append(stats["used_bytes"])
        last = state
    assert compilations[-1] == compilations[40] <= compilations[0] + 20
    assert max(held) <= held[0] + 8 * u.nbytes
    *_, want = advance(plain, range(10_000))
    numpy.testing.assert_array_equal(last, want)


def test_other_scalars_sizes_and_offsets_compile_nothing():
    def formula(length, offset, scale):
        a, plain = noise(length)
        numpy.testing.assert_array_equal(a[offset:] * scale - 1, plain[offset:] * scale - 1)

    formula(200_000, 0, 2.0)
    with Counted() as counted:
        for step in range(1, 20):
            formula(10_000 + 37 * step, step, 1 / step)
    assert counted.compilations == 0


def test_the_queue_does_not_hoard_its_inputs():
    chunk, total, most = numpy.ones(2_000_000), np.zeros(2_000_000), 0
    before = np.stats()["used_bytes"]
    for _ in range(40):
        total += np.array(chunk)
        most = max(most, np.stats()["used_bytes"] - before)
    assert total[5] == 40
    assert most < 14 * chunk.nbytes


def test_a_formula_computes_each_whole_power_once():
    x, _ = noise(50_000)
    text = str(np.explain(x**3 * 2 + x**3 + x**4 - x**3.5 * x**3.5 * x**4))
    assert text[text.index("kernel 1") :].count("power(") == 4


def test_a_repeated_batch_tells_exponents_apart():
    x, plain = noise(50_000)
    for first, second in [(3, 3), (3, 3), (3, 4), (4, 4), (3, 3.5), (3, 259), (3, -3), (0, 0), (0, 0.25), (3, 3)]:
        numpy.testing.assert_allclose(x**first + 2 * x**second, plain**first + 2 * plain**second, rtol=1e-14)
