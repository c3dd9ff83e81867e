"""Joining, repeating, padding, splitting and the grids, compared with NumPy."""

import itertools

import numpy
import pytest

import ndfuse as np
from support import DTYPES, LARGE, agree, fails, sample, works

VIEWS = ["a", "a.T", "a.transpose(1, 0, 2)", "a[::-1, :, ::2]", "a[:, :1]", "np.broadcast_to(a[0], (2, 4, 5))"]
JOINS = ["concatenate", "stack", "vstack", "hstack", "dstack", "column_stack", "array"]
fuses = pytest.mark.skipif(np.stats()["device"] != "cpu", reason="counts the planner's kernels")


def each_view(*sources, **options):
    for view, source in itertools.product(VIEWS, sources):
        works(f"v = {view}; {source}", a=sample((3, 4, 5)), **options)


def counted(key, work):
    np.flush()
    before = np.stats()[key]
    work()
    return np.stats()[key] - before


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    for source in [
        *(f"np.{join}([a, a[::-1]]), np.{join}((a[0], a[1]))" for join in JOINS),
        "np.append(a, a[0]), np.append(a, a, 1), np.roll(a, 2), np.roll(a, -1, 1), np.tile(a, 2), a.repeat(2, 0)",
        "np.pad(a, 1), np.pad(a, 2, 'reflect'), np.triu(a), np.tril(a, 1), np.diag(a), np.diag(a[0], -1), a.trace()",
        "np.tri(3, 4, 1, a.dtype), np.meshgrid(a[0], a[1]), np.rot90(a), np.fill_diagonal(a, 1)",
    ]:
        works(source, a=sample((3, 4), dtype), ulps=2)


def test_joins_keep_numpys_order():
    each_view(*(f"np.{join}([v, v, v])" for join in JOINS))
    each_view(*(f"np.{join}([v, v.copy()], {axis})" for join in JOINS[:2] for axis in (0, 1, -1)))
    each_view("np.concatenate([v, v[0]], None), np.append(v, 1), np.append(v, v, -1), np.array([[v, v], [v, v]])")
    each_view(*(f"np.{join}([v[0], v[1]]), np.{join}([v[0, 0], v[1, 0]])" for join in JOINS))


def test_joins_promote():
    for types in [*itertools.combinations(DTYPES, 2), ("i1", "u1", "f4"), ("?", "u2", "i8")]:
        arrays = {name: sample(2, dtype) for name, dtype in zip("abc", types, strict=False)}
        works(f"s = [{', '.join(arrays)}]; np.concatenate(s), np.array(s)", **arrays)
    for types in itertools.combinations(DTYPES, 3):
        for order in (types, types[::-1]):
            arrays = [np.ones(1, dtype) for dtype in order]
            assert np.concatenate(arrays).dtype == numpy.result_type(*order), order
            assert np.clip(*arrays).dtype == numpy.result_type(*order), order
    works("np.hstack([a, 1]), np.append(a, 2.5), np.hstack([[1, 2], a]), np.vstack([a, (1j, 2)])", a=sample(2, "f4"))


def test_options_of_joins():
    a = sample((2, 3))
    works("np.concatenate([a, a], dtype='f4'), np.stack([a, a], dtype=complex), np.concat([a[:0], a])", a=a)
    works("np.concatenate([a, a + 1], out=b) is b, np.stack([b[1], b[0]], out=a) is a", a=a, b=sample((4, 3)))
    works("np.concatenate([a, numpy.ones((1, 3))]), np.concatenate([b, b[:5], b * 2])", a=a, b=sample(LARGE))
    works(
        "np.concatenate([a, a.T], None, out=b[::-2]) is None, np.stack([a, a], 1, c.T)",
        a=a,
        b=sample(24),
        c=sample((3, 2, 2)),
    )
    works("np.concatenate([a[1:], a[:1]], out=a)", a=a, native=False)
    works("np.concatenate([a, a], dtype=int, casting='unsafe'), np.concatenate(a)", a=a, native=False)
    for source in ["np.concatenate([])", "np.concatenate([a, a.T])", "np.stack([a, a[:1]])", "np.stack([a, a[0]], -1)"]:
        fails(source, ValueError, a=a)
    fails("np.concatenate([a, a[0, 0]])", ValueError, a=a)
    fails("np.concatenate([a, a], 2)", numpy.exceptions.AxisError, a=a)
    fails("np.concatenate([a, a], dtype=int)", TypeError, a=a)


@pytest.mark.parametrize(
    "items",
    [
        *["[1.5, 2]", "[True, False]", "[True, 2]", "[[1, 2], (3, 4)]", "[1j, 2]", "[np.float32(1), 2.5]", "[[], []]"],
        *["[np.int8(1), np.uint8(200)]", "[2**63, 1]", "[2**70]", "[300, -1]", "[np.nan, 1e300]", "[2**53 + 1, 0.5]"],
        *["[[1, 2], [3]]", "[1, [2]]", "[1, 'a']", "[[1], 2]", "[np.ones(2), [1, 2]]", "[np.ones(2), np.ones(3)]"],
    ],
)
def test_arrays_of_lists(items):
    for dtype in [None, "?", "u1", "i8", "f4", "c16"]:
        agree(f"np.array({items}, t), np.asarray({items}, t, 'F')", t=dtype, native=None)


def test_roll_tile_and_repeat():
    each_view(
        "np.roll(v, 3), np.roll(v, -1, 0), np.roll(v, 7, -1), np.roll(v, (1, -2), (0, 2)), np.roll(v, 0, 1)",
        "np.roll(v, (1, 2)), np.roll(v, 1, (0, 1, 2)), np.roll(v, [1, 1], 2), np.roll(v[:0], 1, 0)",
        "np.tile(v, 2), np.tile(v, (2, 1)), np.tile(v, (2, 1, 1, 3)), np.tile(v, 0), np.tile(v[0, 0, 0, ...], 3)",
        "np.repeat(v, 2), v.repeat(3, 1), v.repeat(1, -1), v.repeat(0, 0), v[:0].repeat(2)",
    )
    works("np.roll(a, 1, 0), np.roll(a, (-1, 5), (0, 1)), np.tile(a, (2, 2)), a.repeat(2, 1)", a=sample((90, 70)))
    works("np.repeat(a, [1, 0, 2])", a=sample(3), native=None)
    for source in ["np.roll(a, (1, 2), (0, 0, 0))", "np.tile(a, -1)", "a.repeat(-1)"]:
        fails(source, ValueError, a=sample(3))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_pad(mode):
    for width in [0, 1, (2, 0), [[1]], ((0, 2), (1, 1), (2, 0)), [[1], [0], [2]]]:
        for view in VIEWS[:4]:
            works(f"np.pad({view}, w, m)", a=sample((3, 4, 5)), w=width, m=mode)
    works("np.pad(a, ((0, 0), (1, 2)), m)", a=sample((0, 3)), m=mode)
    agree("np.pad(a, 1, m)", a=sample((0, 3)), m=mode, native=None)
    works("np.pad(a + 1, 2, m)", a=sample((80, 70)), m=mode)
    fails("np.pad(a, -1, m)", ValueError, a=sample(3), m=mode)
    fails("np.pad(a, [[1, 2], [1]], m)", ValueError, a=sample((3, 3)), m=mode)
    fails("np.pad(a, 1.5, m)", TypeError, a=sample(3), m=mode)
    fails("np.pad(a, 1, m, end_values=1)", ValueError, a=sample(3), m=mode)


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_pad_with_any_widths(mode):
    rng = numpy.random.default_rng(0)
    for turn in range(60):
        shape = rng.integers(1, 5, rng.integers(1, 5))
        # A large array is cut into boxes, and a small one is padded outwards.
        shape[rng.integers(len(shape))] *= 1 if turn % 3 else 1500
        widths = rng.integers(0, [2, 3, 12][turn // 3 % 3 if len(shape) < 3 else 1], (len(shape), 2)).tolist()
        works("np.pad(a.T if t else a, w, m)", a=sample(shape, "i1"), w=widths, m=mode, t=turn % 2)


def test_constants_of_pad():
    works("np.pad(a, 1, constant_values=np.nan), np.pad(a, 2, constant_values=((1, 2), (3, 4.5)))", a=sample((2, 3)))
    for value, dtype in itertools.product([-1, 300, 2.7, (1, 2), True, 1j, 1e300], ["?", "u1", "i4", "f4"]):
        agree("np.pad(a, 1, constant_values=c)", a=sample(3, dtype), c=value, native=None)


@pytest.mark.parametrize(
    "source",
    [
        *["np.flip(v)", "np.flip(v, (0, -1))", "np.flipud(v)", "np.fliplr(v)", "np.matrix_transpose(v)"],
        *(f"np.rot90(v, {k}, (2, 0))" for k in range(-1, 3)),
        *["np.atleast_3d(v[0])", "np.atleast_3d(v[0, 0])", "np.array_split(v, 2, -1)[1]", "np.split(v, [1, 9])[1]"],
        *["np.hsplit(v, 1)[0]", "np.vsplit(v, [1])[1]", "np.dsplit(v, (2, 1))[2]", "np.diag(v[0], -1)"],
        *["v.diagonal()", "np.diagonal(v, 1, -1, 0)", "np.linalg.diagonal(v, offset=-9)"],
        "np.lib.stride_tricks.sliding_window_view(v, (2, 2), (0, 2))",
        "np.lib.stride_tricks.sliding_window_view(v[0, 0], 2)",
        "np.lib.stride_tricks.as_strided(v, (2, 2), v.strides[:1] + v.strides[2:])",
        "np.lib.stride_tricks.as_strided(v, (2, 9), (v.strides[0], 0), writeable=False)",
    ],
)
def test_views_see_later_writes(source):
    each_view(f"w = {source}; a += 1; w")


def test_splits_and_broadcasts():
    a = sample((6, 4))
    works("np.split(a, 3), np.array_split(a, 4), np.array_split(a, 9, 1), np.split(a, np.array([2, -1]))", a=a)
    works("[b.copy() for b in np.broadcast_arrays(a, a[0], a[:, :1])], np.broadcast_arrays(a, a)[1] is a", a=a)
    if hasattr(numpy, "unstack"):
        works("np.unstack(a), np.unstack(a, axis=-1), np.unstack(a[0])", a=a)
    for source in ["np.split(a, 4)", "np.array_split(a, 0)", "np.dsplit(a, 2)", "np.broadcast_arrays(a, a.T)"]:
        fails(source, ValueError, a=a)
    fails("np.lib.stride_tricks.sliding_window_view(a, (7, 1))", ValueError, a=a)
    works("np.lib.stride_tricks.as_strided(a, (2, 2), (8, 8)).fill(3)", a=a, native=False)


def test_triangles_and_diagonals():
    each_view(*(f"np.triu(v, {k}), np.tril(v, {k}), np.triu(v[0, 0], {k})" for k in (-9, -1, 0, 2, 40000)))
    each_view("np.trace(v), v.trace(1, 1, 2, 'f4'), np.linalg.trace(v), np.trace(v[0], 9)", ulps=4)
    works("np.tri(3), np.tri(2, 5, -1, bool), np.tri(0), np.tri(90, 80, 3), np.tri(1, 40000, 35000, 'i1')")
    for shape in [(3, 3), (5, 3), (3, 5), (3, 3, 3)]:
        works("np.fill_diagonal(a, 7), np.fill_diagonal(b.T, [1, 2, 3])", a=sample(shape), b=sample(shape))
    works("np.fill_diagonal(a, 7, True), np.fill_diagonal(b, [1, 2])", a=sample((7, 2)), b=sample((3, 3)), native=False)
    fails("np.diagonal(a, 0, 1, 1)", ValueError, a=sample((2, 2)))


def test_linspace():
    rng = numpy.random.default_rng(0)
    for (start, stop), count in zip(rng.normal(size=(60, 2)), itertools.cycle([0, 1, 2, 7, 50, LARGE])):
        source = "np.linspace(a, b, n), np.linspace(float(a), 3, n, False), np.linspace(a, 9 * b, n, dtype=int)"
        works(source, a=start, b=stop, n=count)
    works("np.linspace(0, 1, 5, retstep=True), np.linspace(2, 2), np.linspace(0, 1, dtype='f4')")
    works("np.logspace(-2, 3, 9), np.logspace(0, 5, 4, False, 2, 'f4')", ulps=3)
    works("np.logspace(0, 15, 16), np.logspace(0, 30, 31, base=2)")
    works("np.linspace([0, 1], 2, 3), np.linspace(0, 1j, 3)", native=False)
    works("np.linspace(0, 5e-324, 4), np.linspace(1, -0.0, 3), repr(np.linspace(1, 2, 1, retstep=True)[1])")
    fails("np.linspace(0, 1, -1)", ValueError)
    fails("np.linspace(0, 1, 2.0)", TypeError)


def test_grids():
    for options in ["", "indexing='ij'", "sparse=True"]:
        source = f"np.meshgrid(a, b, {options}), np.meshgrid(a, b, a[:2], {options}), np.meshgrid(b, {options})"
        works(source, a=sample(3), b=sample((2, 2), "i4"))
    works("np.indices((2, 3)), np.indices([2, 0, 1], 'f4'), np.indices((2, 3), sparse=True), np.indices((90, 70))")
    works("np.fromfunction(lambda i, j, by: i * by + j, (3, 4), by=10)")
    for key in ["0:5", "1:2:0.3", "-1:1:5j", ":3, 1:7:2", "0:1:3j, 0:2", "0:1:0.3, 5:0:-2, 2:3:1j", "0:3,"]:
        works(f"np.mgrid[{key}], np.ogrid[{key}]")


@fuses
def test_formulas_fuse_with_the_copies_that_place_them():
    a = np.array(sample((100, 100)))
    for join in (np.concatenate, np.stack, np.array):
        assert counted("allocations", lambda: join([np.sin(a) + 1, a * 2 - 3]).item(0)) == 1  # noqa: B023
    assert counted("allocations", lambda: np.pad(np.exp(a) - a, 1)[0, 0]) == 1


@fuses
def test_grids_need_no_memory():
    assert counted("kernels", lambda: np.linspace(0, 0.3, 10 * LARGE).sum()) == 1
    x = np.linspace(0, 1, 600)
    assert counted("allocations", lambda: np.hypot(*np.meshgrid(x, x)).max()) == 1


def test_squeezing_nothing_gives_the_array_itself():
    works(
        "np.squeeze(a) is a, a.squeeze(()) is a, a[None].squeeze().base is a, a[:1].squeeze(()).shape", a=sample((2, 3))
    )


@pytest.mark.parametrize("holder", ["a[:5]", "a", "a.T[1:].T", "memoryview(a)", "numpy.asarray(a)", "weakref.ref(a)"])
def test_resize_refuses_an_array_that_is_referenced(holder):
    prelude = "import weakref; a = np.arange(10.0); held = " + holder
    fails(f"{prelude}; a.resize(20)", ValueError)
    works(f"{prelude}; a.resize(2, 5); a")
    works(f"{prelude}; del held; a.resize(20); a")


@pytest.mark.parametrize(
    "shape", ["", "None", "0", "3, 5", "(2, 2)", "6", "-1", "2.5", "(), refcheck=False", "2, bad=1"]
)
@pytest.mark.parametrize("order", "CF")
def test_resize_keeps_the_first_elements_in_memory(shape, order):
    agree(f"b = a.copy('{order}'); b.resize({shape}); b", a=sample((2, 3)), native=None)
