"""The short ways that loops over small and mid-sized arrays take on `cpu`, which must change no answer."""

import contextlib
import itertools
import warnings

import numpy
import pytest

import ndfuse as np
from counting import Counted, noise
from support import DTYPES, agree, run_python, sample, works


@contextlib.contextmanager
def eager_below(size):
    np.configure(eager_below=size)
    try:
        yield
    finally:
        np.configure(eager_below=None)


@pytest.fixture(autouse=True)
def fresh():
    with np.use("cpu"), eager_below(4000):
        yield


def test_a_line_that_fuses_with_nothing_comes_to_run_at_once():
    (a, plain_a), (b, plain_b) = noise(9000), noise(9000, seed=1)
    with Counted() as counted:
        for step in range(200):
            a += b
            plain_a += plain_b
            assert a[step] == plain_a[step]
    assert counted.kernels == 200
    assert 170 <= counted.eager_kernels < 200


def test_slices_that_keep_growing_are_not_planned_again_and_again():
    (a, plain_a), (b, plain_b) = noise(6000), noise(6000, seed=1)
    with Counted() as counted:
        for end in range(5000, 5200):
            a[:end] += 0.5 * b[:end][::-1]
            plain_a[:end] += 0.5 * plain_b[:end][::-1]
            assert a[7] == plain_a[7]
    assert counted.eager_kernels >= 2 * 170
    numpy.testing.assert_array_equal(a, plain_a)


@pytest.mark.parametrize("shrinks", [False, True])
def test_a_loop_that_reads_nothing_waits_unless_its_shapes_keep_changing(shrinks):
    def steps(v):
        for _ in range(1400):
            v = 0.5 * (v[shrinks:] + v[: len(v) - shrinks])
        return v

    v, plain = noise(7000)
    with Counted() as counted:
        result = steps(v)
    assert (counted.eager_kernels > 1200) if shrinks else (counted.eager_kernels == 0)
    numpy.testing.assert_array_equal(result, steps(plain))


@pytest.mark.parametrize("side", [66, 200])
def test_a_grid_with_many_writes_to_its_edges_waits_unless_it_is_small(side):
    def steps(u):
        for _ in range(1500):
            u, old = u.copy(), u
            u[1:-1, 1:-1] = 0.25 * (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2])
            u[0], u[-1], u[:, 0], u[:, -1] = u[1], u[-2], u[:, 1], 0
        return u

    u, plain = (each.reshape(side, side) for each in noise(side * side))
    with Counted() as counted:
        result = steps(u)
    assert (counted.eager_kernels > 10_000) if side < 100 else (counted.eager_kernels < 100)
    numpy.testing.assert_array_equal(result, steps(plain))


def test_a_loop_whose_batches_never_repeat_comes_to_run_at_once():
    def sums(image, weights, out):
        for i, j in itertools.product(range(61), range(47)):
            out[:, i, j] = (image[:, i : i + 5, j : j + 5, None] * weights).sum((1, 2))
        return out

    image, weights = (
        numpy.random.default_rng(0).integers(9, size=shape, dtype="i4") for shape in [(8, 65, 51), (5, 5, 24)]
    )
    out = numpy.zeros((8, 61, 47, 24), "i4")
    ours = [np.array(each) for each in (image, weights, out)]
    with Counted() as counted:
        result = sums(*ours)
    assert counted.eager_kernels > 1000
    numpy.testing.assert_array_equal(result, sums(image, weights, out))


def test_a_copy_of_a_bool_is_0_or_1_in_any_layout():
    for side in 6, 100:
        m = np.array(numpy.full((side, side), 2, "u1")).view(bool)
        assert {int(view.copy().view("u1").max()) for view in (m, m.T, m[:, 0], m[::2, ::2])} == {1}


@pytest.mark.parametrize(
    ("size", "statement"),
    [(30_000, "(2 * a + a)[0]"), (200_000, "(a + a)[0]"), (30_000, "(a[1:] * a[:-1]).sum()")],
)
def test_work_that_gains_by_waiting_goes_on_waiting(size, statement):
    names, code = {"a": noise(size)[0]}, compile(statement, "loop.py", "eval")
    with Counted() as counted:
        for _ in range(100):
            eval(code, names)
    assert (counted.kernels, counted.eager_kernels) == (100, 0)


def test_a_line_that_ran_at_once_fuses_again_when_the_program_changes():
    def add(a, b):
        return a + b

    a, _ = noise(20_000)
    for _ in range(50):
        add(a, a)[0]
    for _ in range(4200):
        (add(a, a) * 2 - 1)[0]
    with Counted() as counted:
        (add(a, a) * 2 - 1)[0]
    assert counted.kernels == 1


@pytest.mark.parametrize("size", [9000, 60_000, 200_000])
def test_every_turn_of_a_loop_warns_of_its_last_element(size):
    a, zero_at_end = np.ones(size), np.ones(size)
    zero_at_end[-1] = 0
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(60):
            assert (a / zero_at_end)[-1] == numpy.inf
    assert [str(warning.message) for warning in caught] == ["divide by zero encountered in divide"] * 60


SHAPES = [(1025,), (4095,), (4096,), (9001,), (31_000,), (70, 50), (3, 1024), (2, 1025), (500, 3), (9, 1, 20, 17)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_reduction_has_the_same_bits_with_and_without_a_kernel(shape):
    axes = [None, *range(len(shape)), *itertools.combinations(range(len(shape)), 2)]
    for dtype, name, axis in itertools.product(["f2", "f4", "f8", "c16"], ["sum", "max", "argmin"], axes):
        if name == "argmin" and isinstance(axis, tuple):
            continue
        plain = sample(shape, dtype)
        a = np.array(plain)
        np.flush()
        at_once = numpy.array(getattr(a, name)(axis))
        with eager_below(0):
            planned = numpy.array(getattr(a, name)(axis))
        assert at_once.tobytes() == planned.tobytes(), (dtype, name, axis)
        if name != "sum":
            numpy.testing.assert_array_equal(at_once, getattr(plain, name)(axis))


@pytest.mark.parametrize("size", [300, 30_000, 2**20 + 16])
@pytest.mark.parametrize("place", [0, 15, 16, 255, 256, -17, -16, -1, None])
def test_folds_of_bools_find_the_first_that_decides_them(size, place):
    mask = numpy.zeros(size, bool)
    if place is not None:
        mask[[place, -1]] = True
    for m in (mask, ~mask, mask.reshape(4, -1), (mask * numpy.uint8(6)).view(bool)):
        works("m.any(), m.all(), m.argmax(), m.argmin(), m.T.argmax(), m[1:].argmin(), m.argmax(-1)", m=m)
    works("m.max(), m.min(), n.max(), n.min()", m=mask, n=~mask)


@pytest.mark.parametrize("dtype", DTYPES)
def test_columns_and_reversed_vectors(dtype):
    for length in (1, 7, 256, 257, 700):
        m = sample((length, 5), dtype)
        works("m[:, 1] = m[::-1, 2]; m[:, 0] += m[:, 4]; m[::-1, 3] *= m[::-1, 3]; m[:, 2] == m[:, 1]", m=m, ulps=4)
        works("m[:, 1] = 1; np.where(m[:, 0] == 1, m[::-1, 2], m[:, 4])", m=m)


def test_parts_of_rows_and_columns():
    parts = [":", "2:", ":-2", "::-2", "9:", "3:4:5", "4:1", "::0"]
    for index, part in itertools.product([0, -1, 5, -6, 7], parts):
        for source in (f"m[{index}, {part}]", f"m[{part}, {index}]", f"m.T[::-1][{index}]"):
            agree(source, m=sample((5, 6)), native=None)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_masks_with_long_runs(dtype):
    mask = numpy.ones(1000, bool)
    mask[[3, 200, 201, 999]] = mask[400:600] = False
    works("b[m] = a[m][::-1].copy(); a[m].copy()", a=sample(1000, dtype), b=sample(1000, dtype, 1), m=mask)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16", "i4"])
@pytest.mark.parametrize("side", [128, 129, 333])
def test_a_matrix_times_its_transpose_is_symmetric(dtype, side):
    whole = sample((70, side), dtype).round()
    works("a.T @ a, a[::-1, ::-1].T @ a[::-1, ::-1], a.T @ a[::-1], a.T[1:] @ a[:, :-1]", a=whole)
    if dtype in ("f4", "f8"):
        a = np.array(sample((side, 90), dtype))
        product = numpy.asarray(a @ a.T)
        numpy.testing.assert_array_equal(product, product.T)


def test_a_stack_times_one_matrix():
    a, b = sample((6, 5, 4, 30)).round(), sample((30, 9)).round()
    for left in ("a", "a[:, :, :1]", "a[::2]", "a[::-1, ::-1, ::-1]", "a[..., ::-1]", "a[:1, :1, :1]"):
        works(f"{left} @ b, {left} @ b[:, 0], {left} @ b[None, ::-1]", a=a, b=b)


SCALAR_ARITHMETIC = """
import fractions, operator, warnings, numpy

class Own(numpy.float64):
    def __mul__(self, other): return "own"
    def __rsub__(self, other): return "own, reflected"

def outcome(work, *operands):
    with warnings.catch_warnings(record=True) as caught, numpy.errstate(all="warn"):
        warnings.simplefilter("always")
        try:
            result = work(*operands)
            result = type(result).__name__, str(getattr(result, "dtype", "")), str(result)
        except Exception as error:
            result = type(error).__name__
    return result, [str(warning.message) for warning in caught]

def outcomes(np):
    scalars = [kind(3) for kind in (numpy.float32, numpy.complex128, numpy.int64, numpy.int8, Own)]
    tiny = float(numpy.finfo(float).tiny)
    edges = [0.0, -0.0, 0.1, -3.0, 1 - 2**-53, tiny, 5e-324, 1e-200, 1.7e308, numpy.inf, numpy.nan]
    arrays = [np.array([0, 2], dtype) for dtype in "?bQefdD"] + [np.array(2.0), np.zeros(0)]
    others = [0, -7, 2**53 + 1, 10**400, True, 1j, [1], "text", None, fractions.Fraction(1, 2), numpy.ma.masked]
    pairs = [(a, b) for a in [*scalars, numpy.float64(3)] for b in scalars + arrays + others]
    pairs += [(numpy.float64(a), b) for a in edges for b in [*edges, *map(numpy.float64, edges), *others]]
    works = operator.add, operator.sub, operator.mul, operator.truediv
    return [outcome(work, *order) for work in works for a, b in pairs for order in ((a, b), (b, a))]

def multiplication():
    import ctypes
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
    return get(numpy.float64, 29)

wanted, numpys = outcomes(numpy), multiplication()
import ndfuse
assert multiplication() != numpys
for np in (numpy, ndfuse):
    differing = [(got, want) for got, want in zip(outcomes(np), wanted, strict=True) if got != want]
    assert not differing, differing
"""


def test_numpys_scalars_work_as_they_did_before_their_operators_were_wrapped():
    child = run_python(SCALAR_ARITHMETIC)
    assert (child.returncode, child.stderr) == (0, "")


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_a_complex_product_that_overflows_is_not_called_invalid(dtype):
    huge = float(numpy.finfo(dtype).max)
    for length in range(1, 20):
        z = np.array([0] * (length - 1) + [complex(0, huge)], dtype)
        with np.errstate(over="ignore", invalid="raise"):
            assert (z * z)[-1] == -numpy.inf
