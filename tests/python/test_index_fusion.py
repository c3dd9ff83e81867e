"""Masks, indices and weights that are computed on the way to a compaction or a scatter, and never stored."""

import warnings

import numpy
import pytest

import ndfuse as np
from counting import Counted, noise
from support import fails, run_python, sample, works

# Several blocks, and a short one at the end.
SHAPE = (701, 300)
SIZE = 701 * 300


def measure(statement, device="cpu"):
    """Count the work of a statement that sets `r`, from `a` and `b` between 1 and 2, and check it against NumPy."""
    with np.use(device):
        (a, x), (b, y) = noise(*SHAPE), noise(*SHAPE, seed=1)
        ours = {"np": np, "a": a, "b": b, "t": np.zeros(100)}
        with Counted() as counted:
            exec(statement, ours)
    theirs = {"np": numpy, "a": x, "b": y, "t": numpy.zeros(100)}
    exec(statement, theirs)
    numpy.testing.assert_allclose(ours["r"], theirs["r"], rtol=0 if device == "cpu" else 1e-9)
    return counted


@pytest.mark.parametrize(
    ("statement", "kernels", "allocations"),
    [
        ("r = a * b; r[r > 2] = 1 / r[r > 2]", 1, 1),
        ("a[(a > 1.5) & (b < a)] += b[(a > 1.5) & (b < a)]; r = a", 1, 0),
        ("a[a * a > 2] = -a[a * a > 2]; r = a", 1, 0),
        # A count, and then the compaction.
        ("r = a[a > 1.5]", 2, 2),
        ("r = (a * b + 1)[a > b]", 2, 2),
        ("r = (lambda u: u[u > 2])(a * b)", 2, 2),
        ("r = np.extract(a > b, a - b)", 2, 2),
        ("r = np.flatnonzero(a > b)", 2, 2),
        ("r = np.nonzero(a > b)[1]", 2, 2),
        ("r = np.count_nonzero(a > b)", 1, 1),
        ("np.place(a, a > b, t); r = a", 1, 0),
        # The two extremes, and then the scatter.
        ("np.add.at(t, (a * 40).astype(int), a * b); r = t", 2, 2),
        ("np.add.at(t, (a * 40).astype('u1'), b); r = t", 2, 1),
        ("t[(a * -40).astype('i2')] = b + 1; r = t", 2, 2),
        # Likewise, with the zeros between them.
        ("r = np.bincount((a * b * 9).astype(int).ravel())", 3, 3),
        ("r = np.bincount((a * 9).astype(int).ravel(), (b * b).ravel())", 3, 3),
        # The two extremes, and then the gather inside its reader.
        ("r = a.ravel()[(b * 9999).astype(int)] * a", 2, 3),
        ("r = (a * b + 1).max()", 1, 1),
    ],
)
def test_producers_are_taken_in(statement, kernels, allocations):
    counted = measure(statement)
    assert (counted.kernels, counted.allocations) == (kernels, allocations)


COUNTS = [
    "r = np.histogram(a * b, 50, (1, 3))[0]",
    "r = np.histogram(a * b, 50)[0]",
    "r = np.histogram(a, [1, 1.2, 1.2, 1.7, 1.9])[0]",
    "r = np.histogram(a, 7, (1, 2), weights=b)[0]",
    "r = np.bincount((a * 9).astype(int).ravel(), (b * b).ravel())",
    "np.add.at(t, (np.exp(a) * 9).astype('i1'), a * b); r = t",
]


@pytest.mark.parametrize("device", ["cpu", "opencl0:0"])
def test_counting_stores_nothing_large(device):
    program = f"""
import ndfuse as np
a, b, t = np.linspace(1, 2, 2_000_000).reshape(2000, -1), np.full((2000, 1000), 1.5), np.zeros(100)
np.flush()
before = np.stats()["peak_bytes"]
for statement in {COUNTS}:
    exec(statement)
    np.flush()
    assert np.stats()["peak_bytes"] - before < a.size / 4, statement
"""
    child = run_python(program, NDFUSE_DEVICE=device)
    assert child.returncode == 0, child.stderr
    for statement in COUNTS:
        measure(statement, device)


def test_a_named_mask_is_computed_once():
    counted = measure("m = a * b > 2; r = a[m][:9] + b[m][:9]")
    assert (counted.kernels, counted.allocations) == (4, 4)


@pytest.mark.parametrize(
    "source",
    [
        "s = a[a > 0]; a[0] = -a[0]; a[a > 0] = s[: (a > 0).sum()] if len(s) > (a > 0).sum() else 1; a",
        "s = b[a > 0] + 1; a[...] = a[::-1].copy(); b[a > 0] = s; b",
        "s = b[a > 0] + 1; b[a[::-1] > 0] = s; b",
        "m = a > 0; a[...] = a[::-1].copy(); s = b[m] + 1; b[a > 0] = s; b",
        "s = b[(a > 0)[::-1]] + 1; b[a > 0] = s; b",
        "s = b[a > 0] + 1; numpy.asarray(a).sort(); b[a > 0] = s; b",
        "k = np.arange(len(a)); s = b[k % 2 == 0] + 1; b[k % 2 == 1] = s; b[k < 9] * b[k >= len(a) - 9]",
    ],
)
def test_masks_that_only_look_alike(source):
    works(source, a=sample(SIZE), b=sample(SIZE, seed=1))


@pytest.mark.parametrize("size", [18, SIZE])
@pytest.mark.parametrize(
    "source",
    [
        "np.place(a, a > 0, [1, 2, 3]); np.place(b, m, a); np.place(a, ~m, 7); np.place(b, a, b[::-1][:5]); a",
        "x = a.reshape(-1, 3); np.place(x.T, m, b[:700]); np.place(x[:, 1], m[::3], x); np.place(a, a[::-1] > 0, b); a",
        "np.place(m, m, m[::-1]); np.place(a, m & ~m, [1]); np.place(a, m.reshape(3, -1), np.arange(9)); a",
        "np.putmask(a, a > 0, [1, 2, 3]); np.putmask(b.reshape(3, -1), m, a); np.putmask(a[::2], m[::2], b); a",
        "np.extract(a, b), np.compress(m[:-1], b), np.compress(m[::3], a.reshape(3, -1), 1), np.extract(m[:0], a[:0])",
        "i = (abs(a) * 7).astype(int) % 3; x = b.reshape(-1, 2, 3); x[i[::6], i[1::6] % 2, -i[2::6]] += 1; x[i, 1, i]",
        "i = (abs(a) * 7).astype('u1') % 2; x = b[:8].reshape(2, 2, 2); np.add.at(x, (i, i // 2, 1 - i), a * 2); x",
        "i = (abs(b) * 9).astype(int) % 5; np.add.at(a, i, a * 2); np.add.at(i, i + 1, 1); a[(a > 0) * 1] = b; i",
        "x = a.reshape(-1, 3); x[x[:, 0] > 0] = 2 * x[x[:, 1] > 99][:1].sum(0); (x + 1)[x[:, 2] > 0], x.T[x.T > 0]",
    ],
)
def test_functions_of_masks_and_indices(source, size):
    works(source, a=sample(size), b=sample(size, seed=1), m=sample(size, "?"))


@pytest.mark.parametrize("dtype", ["f8", "c8", "i2", "f2"])
def test_long_rows_that_are_picked_often(dtype):
    x, i = sample((700, 5, 6), "i1").astype(dtype), numpy.random.default_rng(0).integers(-5, 5, (2, 150))
    works("v = x[:, i[0], i[1]]; np.add.at(x, (slice(None), i[0], i[1]), v); x[:, i[1], i[0]] = v; v", x=x, i=i)
    works("y = x.reshape(6, -1); v = y[i[0]]; np.add.at(y, i[1], v); y[i[0] // 2] = v; y", x=x, i=i)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("a[-1] = 100; np.add.at(t, (a * 1).astype(int), a * 2); t", IndexError),
        ("a[-1] = -101; t[(a * 1).astype('i1')] = a + 1; t", IndexError),
        ("a[-1] = 100; k = np.zeros(100, int); t[:] = k; np.add.at(k, a.astype(int).copy(), 1); k", IndexError),
        ("a[-1] = 100; t[(a * 1).astype(int)] + 1", IndexError),
        ("a[-1] = -1; np.bincount((a * 1).astype(int))", ValueError),
        ("np.place(a, a >= 0, []); a", ValueError),
        ("np.place(a, t > 0, 1); a", ValueError),
        ("np.place(a.astype('f4'), a > 0, t); a", TypeError),
    ],
)
def test_an_error_writes_nothing(source, kind):
    fails(source, kind, a=abs(sample(SIZE)), t=sample(100))


def test_counts_are_left_alone_by_a_bad_index():
    counts, keys = np.arange(10), np.array(numpy.r_[numpy.arange(SIZE) % 10, 10])
    with pytest.raises(IndexError):
        np.add.at(counts, keys, 1)
    assert counts.tolist() == list(range(10))


def test_producers_and_additions_warn_once():
    a, total = np.array(numpy.arange(float(SIZE))), np.zeros(2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert len(a[np.log(a) > 0] + 0) == SIZE - 2
        np.add.at(total, (a > 9).astype(int), np.sqrt(a) * 1e305)
        np.bincount((a > 9).astype(int), np.sqrt(a) * 1e305)
        np.flush()
    assert [str(warning.message) for warning in caught] == [
        "divide by zero encountered in log",
        "overflow encountered in add",
    ]


def test_weights_are_added_as_numpy_adds_them():
    a, w = sample(SIZE), sample(SIZE, seed=1) * 10.0 ** (sample(SIZE, "u1") * 2)
    works("[np.histogram(a, n, weights=w) for n in (1, 40, 600_000)], np.bincount(a > 0, w * 3)", a=a, w=w)
