"""Integer arrays and masks as subscripts, and the functions built on them."""

import itertools
import random

import numpy
import pytest

from support import DTYPES, LARGE, agree, fails, run_python, sample, works

VIEWS = ["a", "a", "a", "a.T", "a[::-1]", "a[..., ::2]", "a.swapaxes(0, -1)[1:]"]


def random_subscripts(rng, shape):
    """Source text with at least one array in it, and those arrays. A few are wrong."""
    draw, items, arrays, axis = numpy.random.default_rng(rng.getrandbits(32)), [], {}, 0
    block = rng.choice(
        [(), (1,), (3,), (3,), (0,), (2, 3), (2, 3), (3, 1, 2), (1100,) if numpy.prod(shape) < 400 else (2,)]
    )
    while axis < len(shape) and (not arrays or rng.random() < 0.8):
        name, extent, kind = f"k{len(items)}", shape[axis], rng.randrange(12)
        if kind < 4 or (kind > 6 and not arrays and axis == len(shape) - 1):
            own = [n if rng.random() < 0.8 else 1 for n in block[rng.random() < 0.2 :]]
            indices = draw.integers(-extent, max(extent, 1) + (rng.random() < 0.05), own)
            arrays[name] = numpy.asarray(indices, rng.choice(["i8", "i8", "i4", "i2"]), order=rng.choice("CCF"))
            items.append(rng.choice([name] * 4 + [f"{name}.tolist()", f"numpy.array({name})", f"{name}[..., ::-1]"]))
        elif kind < 7:
            extents = shape[axis : axis + rng.randint(1, 3)]
            arrays[name] = numpy.asarray(draw.random(extents) < rng.choice([0, 0.05, 0.5, 1]), order=rng.choice("CCF"))
            items.append(name)
            axis += len(extents) - 1
        elif kind == 7:
            items.append("None")
            continue
        elif kind == 8 and "..." not in items:
            items.append("...")
            axis = rng.randint(axis, len(shape) - 1)
            continue
        else:
            items.append(rng.choice([":", ":", "1:", "::-2", "0", "-1", "2:2"]))
        axis += 1
    return ", ".join(items), arrays


def test_random_subscripts():
    rng, natives = random.Random(0), 0
    for _ in range(600):
        shape = rng.choice([(7,), (5, 6), (4, 5, 3), (3, 2, 4, 5), (40, 9), (70, 60), (4100,)])
        a, view = sample(shape, rng.choice(DTYPES)), rng.choice(VIEWS)
        key, arrays = random_subscripts(rng, eval(view).shape)
        want = agree(f"{view}[{key}]", a=a, **arrays, native=None)
        if isinstance(want, Exception) or want.size > 100_000:
            continue
        if want.size and "tolist" not in key:
            works(f"{view}[{key}]", a=a, **arrays)
            natives += 1
        values = sample(want.shape[rng.random() < 0.3 :], rng.choice([a.dtype, "?"]), seed=1)
        for statement in ["{} = 1", "{} = v", "{} *= v.any()", "np.add.at({view}, np.s_[{key}], v.astype('?'))"]:
            agree(statement.format(f"{view}[{key}]", view=view, key=key) + "; a", a=a, v=values, **arrays, native=None)
    assert natives > 200


@pytest.mark.parametrize("size", [9, LARGE, 70_000])
@pytest.mark.parametrize(
    "source",
    [
        "a[i], a[abs(i + 1)], a[::-1][abs(i + 1)], x[i], x[i, i % 3], x.T[:, i], x[:, [2, 0]], x[i[:, None], [0, 1]]",
        "a[m], x[m], x[x > 0], x.T[x.T > 0], x[:, 1:][x[:, 1:] > 0], x[m, 1], a[[]], x[[], []]",
        "a[i] = a; x[i] = x[::-1]; x[i, i % 3] = 2 * a; x[:, [0, 0]] = [1, 2]; a[[]] = 3; a",
        "i[i] = i; m[m] = m[::-1][m]; i",
        "a[i] += 1; x[i, 1] -= a; a[m] = a[::-1][m]; x[m] = [1, 2, 3]; a",
        "r = a[abs(i + 1)]; i[:] = 0; a[:] = 0; r",
        "np.add.at(a, i, a); np.subtract.at(x, (i, 1), 2); numpy.add.at(x, i, x[0]); np.add.at(i, m, 1); a",
        "a.take(i), x.take(i), np.take(x, i, 0), x.T.take(i[None], axis=-1), x.take(1, 1), a.take(2), x.T.take([1])",
        "a.take(i * 3, mode='wrap'), np.take(x, i[:9], 1, mode='clip'), np.take(a[::-1], i, out=a) is a",
        "a.put(i, a[::-1]); np.put(x, i, 7); x.T.put(i, [1, 2]); x.put([0], a); a.put(3 * i, 1, mode='wrap'); a",
        "a.compress(m), np.compress(m, x, 0), np.compress([0, 1], x, axis=1), np.extract(x > 0, x), x.compress(i)",
        "m.nonzero(), np.nonzero(x), np.where(x.T > 0), np.flatnonzero(x.T), np.argwhere(x), np.argwhere(m)",
        "np.nonzero(x[:, None, :, None] > 3), np.nonzero(x > 99), np.argwhere(x > 99), np.flatnonzero(a[:0])",
        "np.count_nonzero(m), np.count_nonzero(x.T), np.count_nonzero(x, 0), np.count_nonzero(x, keepdims=True)",
        "np.bincount(abs(i)), np.bincount(i % 7, a, 9), np.bincount(m), np.bincount(i.astype('u1')[::2], minlength=3)",
        "np.putmask(a, m, 3); np.putmask(x, x, x[::-1]); np.copyto(x, a[:, None], where=x > 1); np.copyto(i, 2); a",
        "np.copyto(i, a, 'unsafe', m); np.copyto(a, a[::-1], where=m); np.copyto(x, [1, 2, 3], where=True); a",
        "np.select([m, a > 1], [a, 2]), np.select([x.T > 0], [i], 0.5), np.select([m, ~m], [1, True], np.int8(3))",
        "k = abs(x).astype(int) % 3; np.put_along_axis(x, k[:, :1], 9, 1); np.take_along_axis(x, k, -1)",
        "np.take_along_axis(x, i[:, None], 0), np.take_along_axis(x, i, None)",
    ],
)
def test_native(source, size):
    i = numpy.random.default_rng(0).integers(-size, size - 1, size)
    works(source, a=sample(size, "i1").astype("f8"), x=sample((size, 3), "i2").astype("f4"), i=i, m=sample(size, "?"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    arrays = {"a": sample(300, "u1").astype(dtype), "i": abs(sample(300, "i8"))}
    works("np.add.at(a, i, a); a[i], a.nonzero(), np.count_nonzero(a), a[a != 0]", **arrays)
    for other in (1, 0.1, 2.5, 300, -1, True, numpy.float32(0.1), numpy.int8(2), sample(300, "f8"), sample(300, "i4")):
        is_defined = dtype[0] in "fc?" or numpy.asarray(other).dtype.kind != "f"
        for source in ("np.subtract.at(a, i, s)", "np.putmask(a, i > 3, s)", "np.copyto(a, s)", "a.put(i, s)"):
            if is_defined:
                agree(f"{source}; a", **arrays, s=other, native=None)
        if is_defined:
            agree("np.select([i > 3], [a], s), np.copyto(a, s, 'safe')", **arrays, s=other, native=None)


def test_a_mask_may_hold_any_byte():
    works("m = b.view('?'); b[m], m.nonzero(), np.count_nonzero(m)", b=numpy.arange(999).astype("u1"))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("a[np.array([0, 3])]", IndexError),
        ("a[0][np.array([-5])]", IndexError),
        ("a[[0, 1], [0, 4]] = 1; a", IndexError),
        ("a[np.array([0, -(2**63)])] = 1; a", IndexError),
        ("a[np.array([2**63 - 1])] = 1; a", IndexError),
        ("a[[0, 1], [0, 1, 2]]", IndexError),
        ("a[:0][[0]]", IndexError),
        ("a[a[0] > 0]", IndexError),
        ("a[a[0]]", IndexError),
        ("a[[0], [0], [0]]", IndexError),
        ("a[[0, 1]] = [1, 2]; a", ValueError),
        ("a[a < 9] = a; a", TypeError),
        ("np.broadcast_to(a, (3, 4))[[0]] = 1; a", ValueError),
        ("np.add.at(a, [0, 7], 1); a", IndexError),
        ("a.take([12])", IndexError),
        ("a.take([0], 2)", numpy.exceptions.AxisError),
        ("a.put([0, 12], 1)", IndexError),
        ("a.compress([1, 0, 0, 1], 0)", IndexError),
        ("np.bincount(np.array([1, -1]))", ValueError),
        ("np.bincount(a[0])", TypeError),
        ("np.bincount(np.array([2**60]))", (ValueError, MemoryError)),
        ("np.copyto(a, 1j)", TypeError),
        ("np.copyto(a, 1, where=a)", TypeError),
        ("np.copyto(a[0], a, where=a[0] > 0)", ValueError),
        ("np.select([a], [1])", TypeError),
        ("np.take_along_axis(a, np.array([0]), 0)", ValueError),
        ("np.histogram(a / 0)", ValueError),
        ("np.histogram(a, [2, 1])", ValueError),
        ("np.histogram(a, 0)", ValueError),
    ],
)
def test_refused(source, kind):
    fails(source, kind, a=sample((3, 4)))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i1", "u2"])
def test_histogram_has_numpys_counts_and_edges(dtype):
    # Tenths lie on the edges, or a rounding away from them.
    a = numpy.concatenate([sample(LARGE, dtype), (numpy.arange(40) / 10).astype(dtype)])
    for bins, limits in itertools.product([1, 7, 30, 1000], [None, (0, 3), (-0.7, 2.3), (1, 1), (50, 60)]):
        works("np.histogram(a, n, r), np.histogram(a[:1], n, r)[1].dtype", a=a, n=bins, r=limits, native=None)
        works(
            "np.histogram(a, n, r, True), np.histogram(a, n, r, weights=w)",
            a=a,
            w=a // 1.0 + numpy.float64(0),
            n=bins,
            r=limits,
        )
    for bins in ([0, 1, 1, 2.5, 3], [-2, 2], numpy.arange(31) / 10):
        works("np.histogram(a, b), np.histogram(a, b, density=True)", a=a, b=bins, native=None)
    works("a[0] = np.nan; a[1] = np.inf; np.histogram(a, 5, (0, 1))", a=a.astype("f8"))


def test_too_many_index_arrays():
    fails("a[(np.array([0]),) * 64]", IndexError, a=numpy.ones((1,) * 64))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
def test_a_long_key_of_small_integers(dtype):
    key = sample((3, 400, 700), dtype)
    works(
        "t[k], t[k.T], t[k[:, ::-1, 1:]], t.take(k), m[k], m[:, k[0] % 3]", t=sample(8), m=sample((8, 3), "u1"), k=key
    )
    fails("k[-1, -1, -1] = 8; t[k]", IndexError, t=sample(8), k=key)


def test_a_histogram_of_several_blocks():
    a = sample(2_200_000, "f4")
    works("np.histogram(a, 30), np.histogram(a, [-1, 0, 2]), np.histogram(a, weights=w)", a=a, w=a.astype(float) // 1)


@pytest.mark.parametrize("call", ["np.histogram(a, 256, (0, 256))", "np.histogram(a, [0, 1.5, 9])", "a[:256][a]"])
def test_the_bytes_of_an_image_are_not_widened_all_at_once(call):
    source = (
        f"import ndfuse as np; a = np.ones(20_000_000, 'u1'); r = {call}; np.flush(); print(np.stats()['peak_bytes'])"
    )
    assert int(run_python(source).stdout) < 50_000_000
