"""Products, `einsum` and norms, compared with NumPy."""

import itertools
import random
import warnings

import numpy
import pytest

import ndfuse as np
from support import DTYPES, agree, fails, sample, works

ULPS = 300
SHAPES = [(4,), (4, 4), (2, 4, 4), (0, 4, 4), (3, 1, 4, 4)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    source = (
        "a.dot(b.T), np.dot(a[0], b[1]), np.inner(a, b), np.vdot(a, b), np.outer(a, b), np.kron(a, b), "
        "np.vecdot(a[0], b[0]), np.tensordot(a, b), np.linalg.matrix_power(a[:, :2], 2), np.linalg.norm(a)"
    )
    for other in (dtype, "i2"):
        works(source, a=sample((2, 3), dtype), b=sample((2, 3), other, 1), ulps=40)
    works("np.vecdot(a, b), np.vecdot(a[0], b)", a=sample((40, 3), dtype), b=sample((40, 3), dtype, 1), ulps=40)
    source = "np.einsum('ij,kj', a, b), np.einsum('ij,ij->i', a, b), np.einsum('ij->', a)"
    works(source, a=sample((2, 3), dtype), b=sample((2, 3), dtype, 1), ulps=40, native=dtype != "f2")


def test_every_rank():
    for left, right in itertools.product(SHAPES, SHAPES):
        source = "np.dot(a, b), np.inner(a, b), np.outer(a, b), np.kron(a, b), np.tensordot(a, b, 0)"
        works(source, a=sample(left), b=sample(right, seed=1), ulps=ULPS)
        for name in filter(numpy.__dict__.__contains__, ["vecdot", "matvec", "vecmat"]):
            agree(f"np.{name}(a, b)", a=sample(left, "c16"), b=sample(right, "c16", 1), ulps=ULPS)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_products_with_a_vector_in_any_layout(dtype):
    shapes = [(1, 5), (1, 77), (2, 25), (3, 9), (50, 3), (7, 13), (9, 131), (2, 70_001), (45_001, 3)]
    for (rows, terms), view in itertools.product(shapes, ["a", "np.asfortranarray(a)", "a.repeat(2, 1)[::-1, ::2]"]):
        # Small whole numbers add up exactly in any order.
        a, v = sample((rows, terms), dtype).round(), sample(terms, dtype, 1).round()
        works(f"m = {view}; m @ v, m @ v[::-1], v @ m.T, m[0] @ v[::-1], np.vdot(m[-1], v)", a=a, v=v)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_points_times_a_small_matrix(dtype):
    for rows, inner, cols in itertools.product([50, 30_001], [2, 3, 4], [2, 3, 4]):
        a, b = sample((rows, inner), dtype).round(), sample((inner, cols), dtype, 1).round()
        works("a @ b, a[::-2, ::-1] @ b[::-1], np.asfortranarray(a) @ np.asfortranarray(b)", a=a, b=b)


def test_views_and_options():
    for source in [
        "np.dot(a.T, a.T[:, ::-1].mT), np.inner(a.T, a.T), np.vdot(a.T, a), np.kron(a.T, a[0].T)",
        "np.kron(a[0], [1, 2])",
        "np.dot(2, a), np.inner(a, np.float32(3)), np.vecdot(a, a, axis=1), np.linalg.vecdot(a[0], a[1], axis=0)",
        "np.tensordot(a, a.T, ([0, 1], [2, 1])), np.tensordot(a, a, (-1, 2)), np.linalg.tensordot(a, a.T, axes=1)",
        "o = np.empty((2, 3, 3)); np.dot(a, a[0].T, o) is o, o, np.outer(a[0, :, 0], [1, 2, 3], o[0]), o",
        "np.linalg.outer(a[0, 0], a[1, 1]), np.linalg.matmul(a, np.linalg.matrix_transpose(a))",
        "np.cross(a, a[::-1], axis=1), np.cross(a.mT, [1, 2, 3]), np.linalg.cross(a[0, :, 0], a[1, :, 1])",
        "np.cross(a, a[0].T, 1, 1, 0)",
        "m = a[..., :3] / 4; [np.linalg.matrix_power(m, n) for n in (0, 2, 3, 6)], np.linalg.matrix_power(m, 1) is m",
    ]:
        works(source, a=sample((2, 3, 4)), ulps=ULPS)
    works("np.linalg.matrix_power(a, -2)", a=sample((3, 3)), ulps=ULPS, native=None)
    for name in ["dot", "inner", "vdot", "vecdot", "tensordot", "cross", "linalg.outer"]:
        fails(f"np.{name}(a, b)", ValueError, a=sample((2, 3)), b=sample((4, 5)))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        *[("ij,jk", [(3, 4), (4, 5)]), ("ij,jk->ki", [(3, 4), (4, 5)]), ("i,i", [(4,), (4,)]), ("i,j", [(2,), (3,)])],
        *[("ii", [(3, 3)]), ("iij->j", [(3, 3, 2)]), ("ij->", [(3, 4)]), ("ij->j", [(1, 4)]), (",i", [(), (3,)])],
        *[("bij, bjk -> bik", [(2, 8, 9), (2, 9, 7)]), ("bij,bj->bi", [(2, 20, 20), (2, 20)]), ("", [()])],
        *[("...ij,...j", [(5, 1, 2, 3), (4, 3)]), ("i...,i", [(3, 2, 4), (3,)]), ("Ba,aA", [(2, 3), (3, 4)])],
        *[("i,ij,j", [(3,), (3, 4), (4,)]), ("ij,jk,kl->il", [(9, 2), (2, 9), (9, 2)]), ("ij,ij", [(3, 1), (3, 4)])],
        *[("abcd,cdef", [(2, 3, 4, 2), (4, 2, 3, 2)]), ("ij,ij->i", [(90, 70), (90, 70)])],
    ],
)
def test_einsum(subscripts, shapes):
    for order in "CF":
        arrays = {f"a{at}": numpy.asarray(sample(shape, seed=at), order=order) for at, shape in enumerate(shapes)}
        works(f"np.einsum(s, {', '.join(arrays)})", s=subscripts, ulps=ULPS * 10, **arrays)


def test_random_einsums():
    rng = random.Random(0)
    for _ in range(400):
        extents = {label: rng.choice([1, 2, 3, 7, 17]) for label in "ijkl"}
        terms = ["".join(rng.choices("ijkl", k=rng.randint(0, 3))) for _ in range(rng.randint(1, 3))]
        used = sorted(set("".join(terms)))
        subscripts = ",".join(terms) + rng.choice(["", "->" + "".join(rng.sample(used, rng.randint(0, len(used))))])
        arrays = {
            f"a{at}": numpy.asarray(sample([extents[k] for k in term], rng.choice(["i8", "i1", "f8"]), at), order=order)
            for at, (term, order) in enumerate(zip(terms, rng.choices("CF", k=3), strict=False))
        }
        source = f"r = np.einsum(s, {', '.join(arrays)}); a0 += 1; r"
        works(source, s=subscripts, ulps=ULPS * 3000, **arrays)


def test_einsum_views_errors_and_silence():
    works("np.einsum('ii->i', a)[:] = 0; np.einsum('ij->ji', a)[0] = 1; a", a=sample((3, 3)))
    works(
        "np.einsum('ij,j,', a, [1, 2, 3], 2.5), np.einsum('ij->ji', a, out=b) is b",
        a=sample((2, 3), "i1"),
        b=sample((3, 2), "i1"),
    )
    works("np.einsum('ij,jk', a, a, optimize=True).tolist()", a=sample((3, 3), "i8"))
    works("np.einsum(a, [0, 1], a, [1, 2]), np.einsum('ij', a, order='F')", a=sample((3, 3), "i8"), native=False)
    for subscripts in ["ij,jk", "i,ij", "ij,ij->k", "ij,ij->ii", "ii,ij", "i$,ij", "ij", "...,...->", "i..j,ij"]:
        fails("np.einsum(s, a, a)", ValueError, s=subscripts, a=sample((2, 3)))
    huge = np.full(3, 1e300)
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert np.einsum("i,i", huge, huge) == np.inf


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("view", ["a", "a.T", "a[::-1, :, ::2]"])
def test_norms(dtype, view):
    def check(source, **names):
        works(f"v = {view}; {source}", a=sample((3, 4, 5), dtype), ulps=20, **names)

    for keep in (False, True):
        check("np.linalg.norm(v, keepdims=k), np.linalg.vector_norm(v, axis=(0, 2), keepdims=k)", k=keep)
        for order in [None, 0, 1, 2, 3, 0.5, -1, numpy.inf, -numpy.inf]:
            source = "np.linalg.norm(v, o, 1, k), np.linalg.norm(v[0, 0], o, None, k)"
            check(f"{source}, np.linalg.vector_norm(v, ord=o, keepdims=k)", o=order, k=keep)
        for order in [None, "fro", 1, -1, numpy.inf, -numpy.inf]:
            source = "np.linalg.norm(v, o, (2, 0), k), np.linalg.norm(v[0], o, None, k)"
            check(f"{source}, np.linalg.matrix_norm(v, ord=o, keepdims=k)", o=order, k=keep)


def test_other_norms():
    works("np.linalg.norm(a - 1)", a=sample(40_000), ulps=20)
    works("np.linalg.norm(a, 2), np.linalg.norm(a, 'nuc'), np.linalg.norm(a[:0])", a=sample((3, 3)), native=False)
    for source in ["np.linalg.norm(a, 3)", "np.linalg.norm(a[0], 'fro')", "np.linalg.norm(a, axis=(0, 0))"]:
        fails(source, ValueError, a=sample((3, 3)))
