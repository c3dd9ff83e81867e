"""Moves, slices of pending values, gathers and draws fuse into what reads them, on the processor and on GPUs."""

import warnings

import numpy
import pytest

import ndfuse as np

SHAPE = (400, 350)
GPUS = ["opencl0:0", *{"cuda0"} & set(np.devices())]


@pytest.fixture(params=["cpu", *GPUS])
def device(request):
    with np.use(request.param):
        np.flush()
        yield request.param


@pytest.fixture
def cpu():
    with np.use("cpu"):
        np.flush()
        yield


def whole_numbers(shape, seed=0):
    """Their sums are exact, so they are the same on every device."""
    return numpy.random.default_rng(seed).integers(-20, 20, shape).astype(float)


def count(source, **arrays):
    """Runs `statement; ...; expression` in a function, checks it against NumPy, and counts kernels and allocations."""
    *statements, result = source.split("; ")
    names = {}
    exec(f"def work(np, {', '.join(arrays)}):\n " + "\n ".join([*statements, f"return {result}"]), names)
    ours = {name: np.array(array) + 0 for name, array in arrays.items()}
    np.flush()
    before = np.stats()
    got = numpy.asarray(names["work"](np, **ours))
    after = np.stats()
    numpy.testing.assert_array_equal(got, names["work"](numpy, **{name: a.copy() for name, a in arrays.items()}))
    kernels, at_once, allocations = (after[name] - before[name] for name in ("kernels", "eager_kernels", "allocations"))
    return kernels - at_once, allocations


FUSED = [
    "np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u",
    "np.roll(np.roll(u, 3, 0), -2, 1) * v",
    "np.roll(u * v, (1, 1), (0, 1)) - v",
    "p = np.pad(u, 1); p[2:, 1:-1] - p[:-2, 1:-1]",
    "p = np.pad(u, 2, 'wrap'); p[4:, 4:] * p[:-4, :-4]",
    "np.pad(u, (1, 2), 'edge') * 2",
    "np.concatenate([u * 2, v[::-1] - 1]) + 1",
    "np.concatenate([u, v], 1) * 3",
    "np.stack([u, u * v, v]) + 1",
    "np.stack([u, v], -1) + 1",
    "np.repeat(u[:200], 2, 0) * v",
    "np.repeat(u.ravel(), 3) + 1",
    "np.tile(u[:100, :175], (4, 2)) - v",
    "np.diff(u * v) + 1",
    "np.diff(u, 2, 0) + 1",
    "t = v * v + 1; t[1:] - t[:-1]",
    "(u * v).T + 1",
    "(u * v).ravel()[::-1].reshape(350, 400) + 1",
    "lap = np.zeros(u.shape); lap[1:-1] = u[2:] + u[:-2]; v + 3 * lap",
]


# A GPU's kernels are slow to build, so each GPU takes a third of them.
CASES = [("cpu", source) for source in FUSED] + [
    (gpu, source) for at, gpu in enumerate(GPUS) for source in FUSED[at::3]
]


@pytest.mark.parametrize(("device", "source"), CASES, indirect=["device"])
def test_a_sum_of_moved_values_is_one_kernel_and_stores_only_its_result(device, source):
    *statements, terms = source.split("; ")
    summed = "; ".join([*statements, f"({terms}).sum(axis=0)"])
    kernels, allocations = count(summed, u=whole_numbers(SHAPE), v=whole_numbers(SHAPE, 1))
    # A device with memory of its own also has the host's copy of the result, and room for the parts' totals.
    assert kernels == 1 and allocations <= (1 if device == "cpu" else 3)


@pytest.mark.parametrize("source", FUSED)
def test_moved_values_give_numpys_elements_and_sums(cpu, source):
    u, v = numpy.random.default_rng(2).random((2, *SHAPE))
    assert count(source, u=u, v=v) == (1, 1)
    *statements, terms = source.split("; ")
    count("; ".join([*statements, f"({terms}).sum(axis=-1)"]), u=u, v=v)


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
def test_a_pad_along_three_axes_is_part_of_its_stencil(cpu, mode):
    source = f"p = np.pad(u, 1, '{mode}'); p[2:, 1:-1, 1:-1] + p[1:-1, :-2, 1:-1] - p[1:-1, 1:-1, 2:]"
    assert count(source, u=whole_numbers((50, 60, 70))) == (1, 1)


@pytest.mark.parametrize("shape", [(300, 257), (40, 5000), (9, 31, 400), (3000, 40)])
def test_rolls_along_rows_of_any_length(cpu, shape):
    u, v = numpy.random.default_rng(4).random((2, *shape))
    for shift in 1, 3, shape[-1] // 2:
        assert count(f"np.roll(u, {shift}, -1) * np.roll(v, (1, -1), (0, -1)) + u", u=u, v=v) == (1, 1)
        count(f"v -= np.sqrt(np.roll(u[..., ::-1], {shift}, -1)) + np.roll(u.astype('f4'), -1, -1); v", u=u, v=v)


def test_a_gradient_stores_only_its_edges(cpu):
    u = whole_numbers(SHAPE)
    used = np.stats()["peak_bytes"]
    assert count("(np.gradient(u, axis=0) * u).sum(axis=0)", u=u)[0] == 1
    assert np.stats()["peak_bytes"] <= max(used, 3 * u.nbytes)


def test_a_gather_is_part_of_its_reader(cpu):
    table, positions = whole_numbers(5000), numpy.random.default_rng(3).integers(0, 5000, 300_000)
    gathered, plain = (count(source, x=table, i=positions) for source in ("x[i]", "(x[i] * 2).reshape(-1, 3).sum(0)"))
    assert plain[0] <= gathered[0] and plain[1] <= gathered[1]


@pytest.mark.parametrize("draw", ["random(n)", "normal(1, 2, n)", "integers(0, 200, n, dtype='u1')", "poisson(3, n)"])
def test_a_draw_is_part_of_its_reader_and_gives_the_stored_numbers(device, draw):
    def make():
        return eval(f"rng.{draw}", {"rng": np.random.Generator(np.random.DevicePhilox(5)), "n": (300, 701)})

    stored = numpy.asarray(make())
    before = np.stats()["kernels"]
    got = numpy.asarray(make()[1:, 3::2].max(axis=1))
    assert np.stats()["kernels"] == before + 1
    numpy.testing.assert_array_equal(got, stored[1:, 3::2].max(axis=1))


def test_a_sparse_view_stores_no_large_array_and_still_warns(cpu):
    plain = numpy.ones(1_000_000)
    plain[1] = -1
    x = np.array(plain)
    np.flush()
    before = np.stats()["allocations"]
    with pytest.warns(RuntimeWarning, match="invalid value encountered in sqrt"):
        got = numpy.asarray(np.sqrt(x)[::1000] + 1)
    assert np.stats()["allocations"] == before + 1
    assert (got == 2).all()


def test_a_piece_is_not_computed_outside_its_window(cpu):
    x = np.array(numpy.repeat([1.0, 0.0], 50_000))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.concatenate([1 / x[:50_000], x[50_000:]]).sum() == 50_000


def test_elements_that_no_view_reads_still_warn(cpu):
    plain = numpy.ones(SHAPE)
    plain[0, 0] = 0

    def cross(t):
        return t[1:-1, 2:] + t[2:, 1:-1]

    with pytest.warns(RuntimeWarning, match="divide by zero"):
        cross(1 / np.array(plain)).sum().item()


def test_an_update_from_its_own_roll_reads_the_old_values(device):
    count("u += np.roll(u, 1, 0) * 2; u[...] = np.roll(u, 1, 1); u", u=whole_numbers(SHAPE))


def test_a_roll_keeps_the_values_that_its_source_had(device):
    count("left = np.roll(u, 1, 1); u[...] = 0; left + u", u=whole_numbers(SHAPE))


@pytest.mark.parametrize("size", [5000, 300_000])
def test_a_fused_draw_adds_no_warning_to_its_reader_and_hides_none(cpu, size):
    rng, zeros = np.random.Generator(np.random.DevicePhilox(1)), np.array(numpy.zeros(size))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert (rng.normal(1e308, 1e308, size) * 0.5).max() == numpy.inf
        assert not caught
        assert (1 / zeros + rng.random(size)).min() == numpy.inf
    assert [str(warning.message) for warning in caught] == ["divide by zero encountered in divide"]
