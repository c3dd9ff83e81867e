"""What work costs on the interpreter of PTX, whose counts stand in for time. Results are compared with NumPy's."""

import ctypes
import gc
import types

import numpy
import pytest

import ndfuse as np
from support import assert_same, fallbacks, sample

# As `Counts` in tests/ptx, and `fake_calls` in the fake driver.
OF_KERNELS = ["kernels", "instructions", "atomics", "compare_exchanges", "shuffles", "loaded", "stored"]
OF_DRIVER = ["launches", "graphs", "calls", "modules", "allocations", "waits", "reads", "downloaded", "uploaded"]
N = 1 << 15


def is_interpreted():
    return "cuda0" in np.devices() and hasattr(ctypes.CDLL("libcuda.so.1"), "ptx_counts")


@pytest.fixture(autouse=True, params=["cuda0"] if is_interpreted() else [])
def device(request):
    with np.use(request.param):
        # The pool's thread would otherwise free earlier tests' blocks at any moment, and each of those is a wait.
        gc.collect()
        np.flush()
        np.pool.free_all_blocks()
        yield


def counts():
    driver, of_kernels = ctypes.CDLL("libcuda.so.1"), (ctypes.c_uint64 * len(OF_KERNELS))()
    driver.ptx_counts(of_kernels)
    of_driver = (ctypes.c_uint64 * len(OF_DRIVER)).in_dll(driver, "fake_calls")
    return dict(zip([*OF_KERNELS, *OF_DRIVER], [*of_kernels, *of_driver], strict=True))


def cost(source, *, ulps=0, in_numpy=0, **arrays):
    """Return the counts of source that defines `y`, from arrays that are on the device and nowhere else."""
    theirs = {"np": numpy, **{name: array.copy() for name, array in arrays.items()}}
    ours = {"np": np, **{name: np.array(array).copy() for name, array in arrays.items()}}
    np.flush()
    before = counts()
    with fallbacks(in_numpy):
        exec(source, ours)
        np.flush()
    spent = {name: count - before[name] for name, count in counts().items()}
    exec(source, theirs)
    assert_same(ours["y"], theirs["y"], ulps)
    return types.SimpleNamespace(**spent)


def keys(extent=N):
    return numpy.random.default_rng(0).integers(-extent, extent, N)


def test_a_sum_is_one_launch_that_reads_once():
    spent = cost("y = x.sum()", x=keys() * 1.0)
    assert spent.kernels == 1 and spent.shuffles > 0 and spent.instructions < 12 * N and spent.loaded < 8.1 * N


def test_a_scan_reads_twice():
    spent = cost("y = x.cumsum()", x=keys() * 1.0)
    assert spent.kernels == 3 and spent.shuffles > 0 and spent.instructions < 80 * N and spent.loaded < 16.5 * N


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_are_added_by_the_hardware(dtype):
    spent = cost("np.add.at(y, i, x)", y=numpy.zeros(N, dtype), i=keys(), x=numpy.full(N, 0.25, dtype))
    assert (spent.kernels, spent.compare_exchanges) == (2, 0) and N <= spent.atomics < N + 10


def test_small_float32_addends_are_not_flushed():
    tiny = numpy.finfo("f4").smallest_subnormal
    addends = numpy.resize(numpy.array([tiny, 2.0**-126, -(2.0**-125), 2.0**-101, -(2.0**-100), 2.0**-100, 0], "f4"), N)
    starts = numpy.resize(
        numpy.array([3 * tiny, -(2.0**-126) + tiny, 2.0**-125 + 2 * tiny, 2.0**-100 - 2.0**-124, -0.0], "f4"), N
    )
    assert cost("np.add.at(y, i, x)", y=starts, i=numpy.arange(N), x=addends).compare_exchanges > 0


@pytest.mark.parametrize("source", ["np.bincount(i % 50, x)", "np.histogram(x, 50, (-N, N), weights=x)[0]"])
def test_bins_are_in_shared_memory(source):
    spent = cost(f"N = {N}; y = {source}", i=keys(), x=keys() * 1.0)
    assert spent.kernels == 2 and spent.atomics < N / 30 and spent.compare_exchanges < N / 30 and spent.stored < N


@pytest.mark.parametrize("source", ["x[x > 0]", "(2 * x)[x * x > 4]", "np.flatnonzero(x > 0)"])
def test_a_mask_takes_three_launches_and_stores_only_the_result(source):
    spent = cost(f"y = {source}; y.shape", x=sample(N))
    assert (spent.kernels, spent.reads) == (3, 1) and spent.stored < 4.1 * N


def test_a_take_is_one_launch_and_a_put_three():
    take, put = cost("y = x[i]", x=sample(N), i=keys()), cost("y[i] = x", y=sample(N), x=sample(N, seed=1), i=keys())
    assert (take.kernels, take.reads, put.kernels, put.reads) == (1, 1, 3, 1)


def test_a_pending_key_is_checked_by_one_read():
    spent = cost("y = x[i // 2] + 1", x=sample(N), i=keys())
    assert (spent.kernels, spent.reads) == (2, 1) and spent.stored < 8.1 * N


def test_a_key_is_checked_again_only_once_it_has_changed():
    assert cost("for _ in range(4): np.add.at(y, i, y[i] + 1)", y=keys(), i=keys()[:5000]).reads == 1
    x, i = np.array(sample(N)), np.array(keys()[:5000])
    x[i]
    with pytest.raises(IndexError):
        x[: N // 2][i]
    for write in (lambda: i.__setitem__(5, N), lambda: numpy.asarray(i).__setitem__(5, N), lambda: i.__iadd__(N)):
        i[5] = 0
        x[i]
        write()
        with pytest.raises(IndexError, match="out of bounds"):
            x[i]


@pytest.mark.parametrize(("dtype", "launches"), [("f8", 9), ("i4", 5)])
def test_a_sort_is_a_launch_for_each_byte(dtype, launches):
    assert cost("y = np.sort(x)", x=keys()[:9000].astype(dtype)).kernels == launches


def test_a_transform_works_in_shared_memory():
    spent = cost("y = np.fft.fft(x)", x=sample(N, "c16") / N, ulps=4)
    assert spent.kernels == 4 and spent.instructions < 450 * N and spent.stored < 33 * N


def test_a_factorisation_takes_five_launches_for_each_panel():
    a, stack = sample((96, 96)) + 50 * numpy.eye(96), sample((500, 3, 3)) + 20 * numpy.eye(3)
    assert cost("y = np.linalg.solve(a, a[:, :30])", a=a, ulps=64).kernels <= 5 * 3 + 4
    assert cost("y = np.linalg.inv(a)", a=stack, ulps=64).kernels <= 9


@pytest.mark.parametrize(
    "source",
    [
        "e = np.exp(x - x.max(-1, keepdims=True)); y = e / e.sum(-1, keepdims=True); del e",
        "y = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)",
    ],
)
def test_stages_on_rows_are_one_launch(source):
    spent = cost(source, x=sample((2, 4, 16, 256)), ulps=16)
    assert (spent.kernels, spent.stored) == (1, 8 * N)


def test_a_time_loop_never_waits_and_is_launched_as_graphs():
    u, v = (np.array(sample(4100)).copy() for _ in range(2))
    expected = [sample(4100), sample(4100)]

    def advance(u, v, flush):
        for batch in range(3):
            for step in range(10):
                v[1:-1] = 0.5 * (u[2:] + u[:-2])
                v[0] = batch + step
                u, v = v, u
            flush()

    advance(u, v, np.flush)
    before = counts()
    advance(u, v, np.flush)
    spent = {name: count - before[name] for name, count in counts().items()}
    # Only the flushes wait.
    assert [spent[name] for name in ("kernels", "launches", "graphs", "waits")] == [60, 3, 3, 3]
    assert not any(spent[name] for name in ("modules", "allocations", "reads", "uploaded"))
    advance(*expected, tuple), advance(*expected, tuple)
    assert_same([u, v], expected)


@pytest.mark.parametrize(
    ("small", "in_numpy"),
    [
        ("y[:3] = np.arange(3.0) * t; y[[5, 7]] = y[[1, 2]].sum()", 0),
        ("text = str(y[:5]), y[5:9].tolist(), f'{y[3]}'", 0),
        ("y[:3] = np.linalg.eigvalsh(y[:9].reshape(3, 3)) + np.nanmedian(y[::999])", 6),
    ],
)
def test_small_work_in_a_loop_moves_no_large_array(small, in_numpy):
    spent = cost(f"for t in range(3):\n y *= 0.5\n {small}", y=sample(N), in_numpy=in_numpy)
    assert spent.downloaded + spent.uploaded < 2000


@pytest.mark.parametrize(
    "source",
    [
        "np.median(x), np.percentile(x, [5, 95])",
        "np.unique(x > 0, return_counts=True)",
        "np.convolve(x, [1.0, 2.0, 1.0]) > 99",
    ],
)
def test_statistics_stay_on_the_device(source):
    assert cost(f"y = {source}", x=sample(5000, "i2")).downloaded < 100


def test_seeded_uniform_numbers_are_drawn_on_the_device():
    spent = cost(f"y = np.random.default_rng(1).random({4 * N})")
    assert spent.downloaded == 0 and spent.uploaded < 2 * N
