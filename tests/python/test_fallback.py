"""What NumPy computes for ndfuse, and the memory that the two share."""

import collections
import copy
import ctypes
import pickle
import sys

import numpy
import pytest

import ndfuse as np
from support import LARGE, assert_same, fails, fallbacks, is_ours, run_python, sample, works


@pytest.fixture
def on_cpu():
    with np.use("cpu"):
        yield


def is_exposed(array):
    """Whether an operation on a large array runs at once, as it must while NumPy can see the memory."""
    np.flush()
    before = np.stats()["kernels"]
    result = array + 1
    assert result.size >= LARGE
    return np.stats()["kernels"] > before


@pytest.mark.parametrize(
    "source",
    [
        "np.partition(a, 1, axis=0), a.argpartition(1), np.median(a), np.unique(a > 0, return_counts=True)",
        "numpy.union1d(*(a, a)), np.lexsort([a[0], a[1]]), np.interp(a, [0, 1], a[0, :2])",
        "np.lexsort(__import__('collections').deque([a[0], a[1]])).tolist()",
        "np.linalg.eig(a @ a.T * 0), np.linalg.eigh(a), numpy.linalg.det(a), np.emath.sqrt(a)",
        "a.partition(2); np.place(a, a > 0, [1, 2]); a",
        "np.add.reduceat(a, [0, 2]), numpy.add.reduceat(a, [1])",
        "np.median(a, axis=0, out=(b := a[0] * 0)) is b, b",
        "np.apply_along_axis(np.sum, 0, a * 0), np.piecewise(a, [a > 0], [lambda x: np.abs(x - 1)])",
        "a.astype(str), a.astype(object), a.astype('>f8')",
        "np.trim_zeros(a[0])[0] = 0; np.lib.stride_tricks.as_strided(a, (2,), (16,))",
    ],
)
def test_numpy_takes_the_rest(source):
    works(source, a=sample((4, 4)), native=False)


@pytest.mark.parametrize(
    "source",
    [
        "np.concatenate(__import__('collections').deque([a, a])).tolist()",
        "np.block([[a], [a]]), np.split(a, 2), a[True], 3 in a",
        "np.add(a, 1, order='F'), np.add(a, 0.5, dtype=int, casting='unsafe'), np.round(a, 1, out=a) is a",
        "np.mgrid[:2, :3], np.r_[a[0], 1], np.c_[a, a], np.fromfunction(lambda i, j: np.abs(i - j), (2, 2))",
        "np.rot90(a)[0] = 1; np.diagonal(a), np.lib.stride_tricks.sliding_window_view(a[0], 2)",
    ],
)
def test_rarer_calls_work_on_either_road(source):
    works(source, a=sample((4, 4)), native=None)


def test_errors_are_numpys():
    fails("np.linalg.inv(a * 0)", numpy.linalg.LinAlgError, a=sample((2, 2)))
    fails("a[[0, 9]]", IndexError, a=sample(3))
    fails("np.no_such_function", AttributeError)
    fails("a.no_such_method", AttributeError, a=sample(3))


def test_each_call_counts_once():
    a = np.ones(4)
    for call in (np.unique, numpy.unique, np.median, lambda a: a.argpartition(1), lambda a: np.unique(numpy.ones(3))):
        with fallbacks(1):
            call(a)
    with fallbacks(0):
        np.result_type(a, 1), np.finfo(a.dtype), np.s_[1:], np.isscalar(a), numpy.shape(a), np.seterr()
        np.testing.assert_allclose(a, 1)


def test_subclasses_stay_numpys():
    a = np.arange(4.0)
    masked = np.ma.masked_less(a, 2)
    for result in (masked, a + masked, masked + a, np.add(a, masked), np.asanyarray(masked)):
        assert type(result) is numpy.ma.MaskedArray
        assert result.mask.tolist() == [True, True, False, False]


def test_other_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
            return ufunc.__name__

        def __array_function__(self, function, types, arguments, keywords):
            return function.__name__

    a = np.ones(2)
    assert (a + Other(), np.add(a, Other()), numpy.add(a, Other())) == ("add",) * 3
    assert np.concatenate([a, Other()]) == numpy.concatenate([a, Other()]) == "concatenate"


def test_submodules_import():
    from ndfuse.lib.stride_tricks import sliding_window_view
    from ndfuse.linalg import LinAlgError, norm

    assert norm is np.linalg.norm and LinAlgError is numpy.linalg.LinAlgError
    assert is_ours(sliding_window_view(np.ones(3), 2))
    with pytest.raises(ModuleNotFoundError):
        import ndfuse.nothing  # noqa: F401


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_public_names_are_numpys_and_a_few_more():
    public = {name for name in dir(np) if not name.startswith("_")}
    ours = "use devices configure flush stats profile explain elementwise open_shared"
    ours += " compile_loops install load_ipython_extension ElementwiseKernel ReductionKernel RawKernel"
    assert public - set(dir(numpy)) - {"array_api", "bench", "dist", "interop", "pool"} == set(ours.split())
    assert all(hasattr(np, name) for name in set(numpy.__all__) - {"f2py"})
    assert {name for name in dir(numpy.ndarray) if name[0] != "_" and hasattr(numpy.ones((2, 2)), name)} <= set(
        dir(np.ndarray)
    )


def test_importing_loads_no_more_of_numpy_than_its_fft():
    program = "import numpy.fft, sys; a = set(sys.modules); import ndfuse; print(*set(sys.modules) - a)"
    loaded = run_python(program).stdout.split()
    assert "ndfuse" in loaded and not [name for name in loaded if name.startswith("numpy")]


@pytest.mark.parametrize(
    "source",
    [
        "r = np.random.default_rng(1); r.normal(size=3), r.choice(a, 2), r.integers(9), r.spawn(1)[0].random(2)",
        "r = np.random.default_rng(np.arange(3)); r.shuffle(a); r.random(out=a[:2]), r.permutation(a)",
        "r = np.random.Generator(np.random.PCG64(1)); r.random(2), np.random.default_rng(r) is r",
        "r = np.random.RandomState(1); r.randn(3), r.choice(5, 2, p=np.ones(5) / 5), r.randn(1)",
        "np.random.seed(1); np.random.rand(2), np.random.randint(0, 9, 3), np.random.ranf(2)",
        "x = [a, a + 1, a + 2, a + 3]; np.random.default_rng(0).shuffle(x); np.sort(a), x",
    ],
)
def test_seeded_streams_are_numpys(source):
    works(source, a=sample(5), native=None)


@pytest.mark.parametrize("make", ["default_rng", "RandomState"])
def test_generators_are_numpys_and_can_be_copied(make):
    rng, plain = getattr(np.random, make)(3), getattr(numpy.random, make)(3)
    assert isinstance(rng, type(plain)) and isinstance(plain, type(rng))
    assert rng.normal() == plain.normal()
    copies = [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), rng]
    assert_same([one.normal(size=3) for one in copies], [plain.normal(size=3)] * 3)


def test_new_results_are_adopted_unexposed(on_cpu, tmp_path):
    a = np.arange(float(LARGE))
    np.save(tmp_path / "a.npy", a.reshape(2, -1))
    results = [np.unique(a), np.random.default_rng(0).random(LARGE), np.load(tmp_path / "a.npy"), np.array([0] * LARGE)]
    results += [*np.nonzero(np.ones((LARGE, 2))), *np.meshgrid(a, [1, 2]), np.linalg.qr(a[:, None]).Q]
    assert [is_ours(result) and not is_exposed(result) for result in results] == [True] * len(results)
    assert not is_exposed(a)


def test_views_come_back_as_views_and_leave_nothing_exposed(on_cpu):
    a = np.arange(2.0 * LARGE)
    trimmed, (_, second) = np.trim_zeros(a), np.split(a, 2)
    assert trimmed.base is a and second.base is a and not is_exposed(a)
    trimmed[-1] = 7
    assert a[-1] == second[-1] == 7


def test_a_result_that_others_hold_is_left_alone():
    held = numpy.ones(3)
    assert np.require(held) is held
    assert type(np.trim_zeros(held)) is numpy.ndarray


def test_an_export_shares_memory_until_it_is_released(on_cpu):
    a = np.zeros(LARGE)
    for export in (numpy.asarray, memoryview, numpy.from_dlpack, lambda a: a.__array__()):
        a[...] = 0
        pending = a + 1
        outside = export(a)
        assert is_exposed(a)
        a += 2
        assert (outside[0], pending[0]) == (2, 1)
        del outside
        assert not is_exposed(a)
    numpy.asarray(a[::-1])[0] = 5
    assert a[-1] == 5
    assert not numpy.asarray(np.broadcast_to(a, (2, LARGE))).flags.writeable


def test_a_bare_address_stays_good(on_cpu):
    a = np.zeros(LARGE)
    address = a[1:].ctypes.data
    a += 3
    assert ctypes.c_double.from_address(address).value == 3
    assert a.__array_interface__["data"][0] == address - 8


def test_an_export_outlives_its_array():
    outside = numpy.asarray(np.arange(LARGE) * 2)
    np.ones(LARGE, int).sum()
    assert_same(np.array(outside), numpy.arange(LARGE) * 2)


@pytest.mark.parametrize("size", [5, LARGE])
def test_numpy_operands_are_read_at_the_call(size):
    source, target = numpy.ones(size), np.zeros(size)
    target[:] = source
    results = [target, np.array(source), np.zeros(size) + source, np.where(True, source, 0), np.cumprod(source)]
    source[:] = 9
    assert_same(results, [numpy.ones(size)] * 5)


@pytest.mark.parametrize("size", [5, LARGE])
def test_asarray_shares_a_numpy_arrays_memory(size):
    source = numpy.ones(size)
    a = np.asarray(source)
    before = a * 2
    source[:] = 5
    a[1:] += source[:-1]
    assert is_ours(a) and a.base is source
    assert (before[-1], source[0], source[-1]) == (2, 5, 10)


def test_no_reference_is_leaked():
    source, a = numpy.ones(LARGE), np.ones(LARGE)
    watched = (source, a, a.dtype, np.ndarray)

    def work():
        (a + source).sum(), np.unique(a), np.asarray(source)[1:], numpy.asarray(a), np.flip(a), numpy.sum(a), a[0]
        np.concatenate(collections.deque([a, source])), np.add(a, 1, out=source), a.T.shape, repr(a), a.flags.owndata
        with pytest.raises(ValueError):
            a + source[1:]
        np.flush()

    work()
    before = [sys.getrefcount(one) for one in watched], np.stats()["used_bytes"]
    for _ in range(5):
        work()
    assert ([sys.getrefcount(one) for one in watched], np.stats()["used_bytes"]) == before
