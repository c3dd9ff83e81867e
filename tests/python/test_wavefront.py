"""Stencils and time steps that run as one sweep on the `cpu` device. The grids are tall enough for any machine."""

import warnings

import numpy
import pytest

import ndfuse as np
from counting import Counted, noise
from support import run_python

SHAPE = (40_000, 12)
STEPS = 6


@pytest.fixture(autouse=True)
def on_cpu():
    with np.use("cpu"):
        np.flush()
        yield


def counts(program, *shapes):
    """The kernels and allocations of a program, whose results must have NumPy's bits."""
    ours, theirs = zip(*(noise(*shape, seed=seed) for seed, shape in enumerate(shapes)), strict=True)
    with Counted() as counted:
        results = program(np, *ours)
    for got, want in zip(results, program(numpy, *theirs), strict=True):
        numpy.testing.assert_array_equal(got, want)
    return counted.kernels, counted.allocations


def average(u):
    return 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def no_edges(u):
    pass


def fixed_edges(u):
    u[0] = 1
    u[-1] = u[:, 0] = u[:, -1] = 0
    u[0, 0] = 0.5


def mirrored_edges(u):
    u[0], u[-1] = u[1], u[-2]
    u[:, 0], u[:, -1] = u[:, 1], u[:, -2]


EDGES = pytest.mark.parametrize("edges", [no_edges, fixed_edges, mirrored_edges])


@EDGES
def test_steps_in_place_are_one_launch(edges):
    def steps(np, u):
        for _ in range(STEPS):
            u[1:-1, 1:-1] = average(u)
            edges(u)
        return [u]

    assert counts(steps, SHAPE) == (1, 0)


@EDGES
def test_steps_between_two_grids_are_one_launch(edges):
    def steps(np, u, v):
        for _ in range(STEPS):
            v[1:-1, 1:-1] = average(u)
            edges(v)
            u, v = v, u
        return u, v

    assert counts(steps, SHAPE, SHAPE) == (1, 0)


@pytest.mark.parametrize("make", ["copy", "zeros_like", "empty_like"])
def test_a_new_grid_for_each_step_is_kept_in_a_few_rows(make):
    def steps(np, u):
        for _ in range(STEPS):
            new = getattr(np, make)(u)
            new[1:-1, 1:-1] = average(u)
            fixed_edges(new)
            u = new
        return [u]

    assert counts(steps, SHAPE) == (1, 1)


def test_steps_that_are_kept_as_slices_of_a_history_are_one_launch():
    def steps(np, history):
        for step in range(1, STEPS):
            history[step, 1:-1, 1:-1] = average(history[step - 1])
        return [history]

    assert counts(steps, (STEPS, *SHAPE)) == (1, 0)


@pytest.mark.parametrize("shape", [(300_000,), SHAPE, (20_000, 5, 6)])
def test_costly_fluxes_are_kept_in_a_few_rows(shape):
    def steps(np, h, q):
        for _ in range(3):
            mass = np.sqrt(q[1:] * q[:-1]) / np.sqrt(q[1:])
            momentum = np.sqrt(h[1:]) / np.sqrt(h[:-1])
            h[1:-1] -= 0.01 * (mass[1:] - mass[:-1])
            q[1:-1] -= 0.01 * (momentum[1:] - momentum[:-1])
            h[0] = q[-1] = 1
        return h, q

    assert counts(steps, shape, shape) == (1, 0)


def test_updates_of_the_components_of_a_last_axis_are_one_launch():
    def curl(np, field, out):
        turn = np.zeros_like(field)
        for c in range(3):
            turn[1:, :, c] += field[1:, :, c - 1] - field[:-1, :, c - 1]
            turn[:, 1:, c] -= field[:, 1:, c - 2] - field[:, :-1, c - 2]
        out += 0.4 * turn
        return [out]

    assert counts(curl, (10_000, 10, 3), (10_000, 10, 3)) == (1, 0)


@pytest.mark.parametrize("fold", ["sum", "max", "argmin"])
@pytest.mark.parametrize("shape", [(300_001,), (80_000, 12), (40_000, 5, 6)])
def test_a_fold_of_slices_of_a_costly_value_stores_only_its_result(shape, fold):
    def roughness(np, x):
        root = np.sqrt(np.sqrt(x) + 1) / x
        return [getattr(root[2:] - root[:-2], fold)(keepdims=True)]

    def unnamed(np, x):
        root = np.sqrt(np.sqrt(x) + 1) / x
        return [root[2:] - root[:-2]]

    assert counts(unnamed, shape) == (1, 1)
    assert counts(roughness, shape) == (1, 1)


def test_a_write_from_the_far_edge_ends_the_launch():
    def steps(np, u):
        for _ in range(3):
            u[1:-1, 1:-1] = average(u)
            u[0] = u[-2]
        return [u]

    kernels, allocations = counts(steps, SHAPE)
    assert 3 <= kernels <= 6
    assert allocations == 0


def test_each_step_warns_at_its_own_line_and_in_order():
    def steps(np, u):
        u[1:] = 1 / u[:-1]
        u[1:] = u[:-1] * 0
        u[1:] = np.sqrt(-u[:-1] - 1)
        return [u]

    seen = []
    for module, u in zip((np, numpy), noise(*SHAPE), strict=True):
        u[20_000] = 0
        with warnings.catch_warnings(record=True) as caught, Counted() as counted:
            warnings.simplefilter("always")
            steps(module, u)
        seen.append([(str(warning.message), warning.lineno) for warning in caught])
        assert counted.kernels <= 1
    assert seen[0] == seen[1]
    assert len(seen[0]) == 3


def test_a_long_run_of_small_writes_does_not_stay_in_the_queue():
    u, _ = noise(*SHAPE)
    with Counted() as counted:
        u += 1
        for row in range(1000):
            u[row] = row
    assert counted.eager_kernels > 900
    assert u[999, 3] == 999


def test_a_step_warns_once_of_each_exception_on_any_threads():
    source = """
import warnings, numpy, ndfuse
def warned(np):
    u = np.array(numpy.random.default_rng(0).random(40_000) * 1e300)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(120):
            u[:-2] -= u[2:]
        return sorted(str(warning.message) for warning in caught)
print(len(want := warned(numpy)) > 20, all(warned(ndfuse) == want for _ in range(5)))
"""
    assert run_python(source, NDFUSE_THREADS="3", NDFUSE_DEVICE="cpu").stdout == "True True\n"
