"""Large matrix products on `cpu`: their routines, what fuses into them, and those that share a matrix."""

import itertools
import os
import subprocess
import sys
import warnings

import numpy
import pytest
import threadpoolctl

import ndfuse as np
from counting import Counted

DTYPES = ["f4", "f8", "c8", "c16"]
VIEWS = [lambda m: m, np.asfortranarray, lambda m: np.pad(m, 3)[3:-3, 3:-3], lambda m: m.repeat(2, 1)[::-1, ::2][::-1]]


def noise(shape, dtype, seed=0, whole=False):
    """Small whole numbers add up exactly in any order, and others do not."""
    parts = numpy.random.default_rng(seed).uniform(-3, 3, (2, *shape))
    values = parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]
    return np.array((values.round() if whole else values).astype(dtype))


def stored(array):
    np.flush()
    return array


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_routine_in_any_layout(dtype):
    # These are for OpenBLAS, and for a few rows times a matrix that is larger than the cache.
    shapes = [(523, 509, 517)] if dtype[0] == "c" else [(1030, 509, 1027), (7, 1035, 4099), (14, 1035, 4099)]
    for rows, inner, cols in shapes:
        a, b = noise((rows, inner), dtype, whole=True), noise((inner, cols), dtype, 1, whole=True)
        want = numpy.asarray(a) @ numpy.asarray(b)
        for left, right in (0, 0), (0, 1), (1, 2), (2, 1), (3, 0):
            assert (VIEWS[left](a) @ VIEWS[right](b) == want).all(), (rows, left, right)
        assert (np.stack([a, -a]) @ np.broadcast_to(b, (2, inner, cols)).copy() == np.stack([want, -want])).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_small_result_of_many_short_rows(dtype):
    for rows, cols, inner in itertools.product([2, 3, 4, 5], [2, 3, 4], [33, 256, 1001]):
        a, b = noise((inner, rows), dtype, whole=True), noise((inner, cols), dtype, 1, whole=True)
        for view in VIEWS:
            assert (a.T @ view(b) == numpy.asarray(a).T @ numpy.asarray(b)).all(), (rows, cols, inner)
    column = np.full((1_000_000, 2), 0.1, dtype)
    numpy.testing.assert_allclose(column.T @ column, 10_000, rtol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_matrix_times_its_transpose_is_symmetric(dtype):
    for shape, view in itertools.product([(70, 90), (131, 70), (333, 41), (530, 64)], VIEWS):
        whole, a = view(noise(shape, dtype, whole=True)), view(noise(shape, dtype))
        assert (whole @ whole.T == numpy.asarray(whole) @ numpy.asarray(whole.T.copy())).all()
        product = a @ a.T
        assert dtype[0] == "c" or (product == product.T).all()


def test_threads_change_no_bit_and_blas_gets_its_own_back():
    source = """import numpy, ndfuse as np, hashlib
a = np.array(numpy.random.default_rng(0).random((2200, 1000)))
print([hashlib.md5(p.tobytes()).hexdigest() for p in (a.T @ a, a[:400] @ a[:1000], a.T[:5] @ a, a @ a[0] @ a)])
"""
    settings = [{"NDFUSE_THREADS": ours, "OPENBLAS_NUM_THREADS": theirs} for ours, theirs in ("12", "31")]
    assert len({subprocess.check_output([sys.executable, "-c", source], env=os.environ | one) for one in settings}) == 1
    before = threadpoolctl.threadpool_info()
    a = noise((900, 900), "f8")
    stored(a @ a), stored(a @ a.T)
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(643, 515), (131, 4099), (4201, 67)])
def test_a_pending_matrix_is_never_stored(dtype, shape):
    a, x, y = noise(shape, dtype), noise(shape[1:], dtype, 1), noise(shape[:1], dtype, 2)
    for product in lambda m: m @ x, lambda m: y @ m, lambda m: m.T @ y, lambda m: x @ m.T:
        want = stored(product(stored(a * a + 1)))
        with Counted() as counted:
            got = product(a * a + 1)
        assert (counted.kernels, counted.allocations) == (1, 1)
        assert got.tobytes() == want.tobytes()
    # A vector with gaps has the matrix stored after all.
    assert ((a * 3) @ x[::-1]).tobytes() == (stored(a * 3) @ x[::-1]).tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_two_products_read_their_matrix_once(dtype):
    whole, x, y = noise((645, 520), dtype), noise((515,), dtype, 1), noise((643,), dtype, 2)
    programs = [
        lambda a, wait: (wait(a @ x) @ a,),
        lambda a, wait: (wait(a @ x), y @ a),
        lambda a, wait: (wait(a.T @ y), x @ a.T),
        # In these the second needs more of the first's result than the rows so far have given.
        lambda a, wait: (a @ wait(y @ a),),
        lambda a, wait: (wait(a @ x)[::-1] @ a,),
    ]
    for program, a in itertools.product(programs, [whole[2:, 5:], stored(whole[2:, 5:].copy("F"))]):
        want = stored(program(a, stored))
        with Counted() as counted:
            got = program(a, lambda pending: pending)
        assert counted.kernels == 1
        assert [one.tobytes() for one in got] == [one.tobytes() for one in want]


def test_a_product_does_not_move_past_a_write():
    a, x = noise((4100, 4100), "f4", whole=True), noise((4100,), "f4", 1, whole=True)

    def program(a, x, y):
        first = a @ x
        y += 1
        second = y @ a
        a *= 2
        return first, second, a @ x

    want = program(numpy.array(a), numpy.array(x), numpy.array(x))
    assert all((ours == theirs).all() for ours, theirs in zip(stored(program(a, x, x.copy())), want, strict=True))


def test_each_warning_names_its_own_operation():
    a, ones, huge = stored(np.full((600, 600), 1e200)), np.ones(600), np.full(600, 1e200)
    for program, names in [
        (lambda: (a * a) @ ones, ["multiply"]),
        (lambda: (a * 2) @ huge, ["matmul"]),
        (lambda: (a @ ones, huge @ a), ["matmul"]),
        (lambda: (a @ ones, ones @ a), []),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            stored(program())
        assert [str(one.message) for one in caught] == [f"overflow encountered in {name}" for name in names]


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,ij,ij->i", [(300, 300)] * 3),
        ("ijk,j->ik", [(30, 40, 50), (40,)]),
        ("ijk,jl->ilk", [(30, 40, 50), (40, 20)]),
        ("jl,bijk->bilk", [(40, 20), (3, 10, 40, 50)]),
        ("bij,bjk->ibk", [(5, 80, 80)] * 2),
    ],
)
def test_einsum_stores_only_its_result(subscripts, shapes):
    operands = [noise(shape, "f8", seed, whole=True) for seed, shape in enumerate(shapes)]
    with Counted() as counted:
        got = np.einsum(subscripts, *operands)
    assert counted.allocations == 1
    assert (got == numpy.einsum(subscripts, *map(numpy.array, operands))).all()
