"""Indexing by a mask as selects, and the selections that wait to be compacted."""

import itertools
import threading
import warnings

import numpy
import pytest
from test_fusion import on_both

import ndfuse as np
from support import LARGE, agree, sample, works


@pytest.mark.parametrize(
    "statement",
    [
        "a[a > 1.5] = 0",
        "m = c > 1.5; a[m] = b[m] * 2 + 1",
        "m = b > 1.5; a[m] += 1",
        "m = a < 1.8; a[m] = a[m] ** 2 + c[m]",
        "a[a < 1.5] *= -1",
        "m = b[:, 0] > 1.5; a[m] += c[m] * 0.1",
        "np.sqrt(b - 1.5, out=a, where=b > 1.5)",
        "np.copyto(a, b + c, where=b > c)",
    ],
)
def test_masked_updates_allocate_nothing_and_do_not_compact(statement):
    def program(np, a, b, c):
        exec(statement + "; m = None", {"np": np, "a": a, "b": b, "c": c})
        return [a]

    with np.use("cpu"):
        counted = on_both(program, *[(1000, 50)] * 3)
    # A mask of rows is small, so it and its copies are made at once.
    assert counted.kernels - counted.eager_kernels == 1
    assert counted.allocations == counted.eager_kernels <= (3 if "[:, 0]" in statement else 0)


def test_a_masked_update_reads_nothing_back_from_a_device():
    plain = sample(4 * LARGE, "f4")
    with np.use("opencl0:0"):
        a = np.array(plain) + 0
        np.flush()
        before = np.stats()
        m = a < 0
        a[m] = a[m] * 2 + 1
        np.flush()
        assert np.stats()["transfers"] == before["transfers"]
        positive = a[a > 0]
        assert len(positive) == (numpy.where(plain < 0, plain * 2 + 1, plain) > 0).sum()
        np.flush()
        assert np.stats()["transfers"] == before["transfers"] + 1
        assert np.stats()["fallbacks"] == before["fallbacks"]
    plain[plain < 0] = plain[plain < 0] * 2 + 1
    numpy.testing.assert_array_equal(positive, plain[plain > 0])


def test_a_sparse_mask_is_compacted_before_costly_work():
    with np.use("cpu"):
        a = np.arange(100_000.0)
        np.flush()
        before = np.stats()["used_bytes"]
        kept = np.sin(a[a < 10])
        a[:] = 0
        np.flush()
        assert np.stats()["used_bytes"] - before < a.nbytes / 4
    numpy.testing.assert_allclose(kept, numpy.sin(numpy.arange(10.0)))


def test_many_selections_do_not_each_keep_a_whole_copy():
    with np.use("cpu"):
        a = np.arange(100_000.0)
        np.flush()
        before = np.stats()["used_bytes"]
        groups = [a[a // 1000 == k] for k in range(100)]
        a[:] = 0
        np.flush()
        assert np.stats()["used_bytes"] - before < 12 * a.nbytes
    assert [group[0] for group in groups] == list(range(0, 100_000, 1000))


@pytest.mark.parametrize(
    "source",
    [
        "s = b[m]; b[:] = 0; s",
        "s = b[m]; b[3] = b[4] = b[5] = 0; m[:9] = True; s",
        "s = b[m] + 1; m[:] = ~m; s",
        "s = b[m]; b[[1, 2, 3, 4]] = 0; numpy.asarray(m)[:] = False; s",
        "s = b[m]; m[:] = m[::-1]; a[m] = s; a",
        "s = b[m]; v = m[:]; v[0], v[1] = v[1], v[0]; a[m] = s + b[m]; a",
        "s = b[m]; numpy.asarray(m).sort(); a[m] = s; a",
        "s = b[m]; m[[0, 1]] = m[[1, 0]]; a[m] = s; a",
        "a[m] = b[m[::-1]]; a[m[::-1]] -= b[m]; a",
        "a[1:][m[1:]] = a[:-1][m[1:]] * 2; a",
        "s = b[m]; t = s; s += 1; s *= t; s[0] = 7; t, b",
        "s = (b * 2)[b > 0]; np.flush() if np is not numpy else 0; -s, s.shape, s.base, s.flags.owndata",
        "b[m].sum(), (b[m] > 0).any(), (b[m] > 7).any(), (b[m] < 8).all(), b[m].max(), b[m & ~m].sum(), b[m].prod()",
        "a[m] = b[m] + a[m][::-1]; a[m] = b[m] * np.arange(m.sum()); a[m] = np.add(b[m], 1, dtype='f4'); a",
        "x = a.reshape(-1, 4); r = m[::4]; x[r] = x[r] * x[r, :1]; x[r, 0] += x[r, 1]; x.T[:, r] -= 1; x[r] / 2",
        "x = a.reshape(-1, 4).T; k = x > 0; x[k] = x[k] - 1; x[k[:, 0]], x[k] + 1",
        "s = a[m]; np.add(s, 1, out=a[m]), np.multiply(2, s, out=s), divmod(s, 2), s[b[m] > 0], b[b[m]]",
    ],
)
def test_a_selection_is_a_copy(source):
    m = sample(LARGE, "?")
    m[:6] = [True, False, True, True, False, True]
    works(source, a=sample(LARGE), b=sample(LARGE, "i8", seed=1), m=m, native=None)


def test_types_of_selections():
    arrays = {"m": sample(LARGE, "?")}
    for left, right in itertools.product(["?", "u1", "i4", "f2", "f4", "c16"], repeat=2):
        a, b = abs(sample(LARGE, "u1")).astype(left), abs(sample(LARGE, "u1", seed=1)).astype(right)
        for source in ("a[m] += b[m]", "a[m] = b[m] + 1", "a[m] //= 2", "a[m] -= 0.5", "a[m] **= 2", "a[m] += 300"):
            agree(f"{source}; a", a=a, b=b, **arrays, native=None)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "c8", "i4"])
def test_unselected_elements_raise_nothing(dtype):
    limits = numpy.iinfo(dtype) if dtype == "i4" else numpy.finfo(dtype)
    hazards = [0, -1, -7, 1, limits.max, limits.min] + ([] if dtype == "i4" else [numpy.inf, numpy.nan, limits.tiny])
    a, m = np.array(numpy.resize(numpy.array(hazards, dtype), LARGE)), np.zeros(LARGE, bool)
    ufuncs = {f for f in vars(numpy).values() if type(f) is numpy.ufunc and f.nout == 1 and not f.signature}
    ran = 0
    for ufunc, other in itertools.product(ufuncs, [None, 0, 2, -3, 1e30]):
        # A mask that is still to be computed is not known to be sparse.
        k = m | m
        operands = [a[k], a[k] if other is None else other][: ufunc.nin]
        with numpy.errstate(all="raise"), warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                empty = ufunc(*[numpy.ones(0, dtype), numpy.ones(0, dtype) if other is None else other][: ufunc.nin])
            except (TypeError, OverflowError, FloatingPointError):
                continue
            assert len(ufunc(*operands)) == 0
            out = np.zeros(LARGE, empty.dtype)
            ufunc(*[a, a if other is None else other][: ufunc.nin], out=out, where=m)
            assert not out.any()
            ran += 1
    assert ran > 100


def test_chains_and_casts_raise_nothing_for_unselected_elements():
    a, whole = np.array(numpy.resize([numpy.nan, 0, 1e300, 2], LARGE)), np.zeros(LARGE, int)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        m = a == 2
        whole[m] = a[m]
        whole[m] += (1 / (a[m] - 1) > 0) + 5 // whole[m]
        assert whole.sum() == LARGE // 4 * 5


def test_selected_elements_warn():
    a = np.zeros(LARGE)
    with pytest.warns(RuntimeWarning, match="divide by zero encountered in log"):
        m = a == 0
        a[m] = np.log(a[m])
        np.flush()


def test_threads_may_compact_one_selection_together():
    a = np.arange(400_000)
    selection, totals = a[a % 2 == 1] + 1, []
    threads = [threading.Thread(target=lambda: totals.append(selection[-1] + len(selection))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == [600_000] * 4


def test_a_flush_compacts_what_is_still_named():
    a = np.arange(100_000.0)
    selected = a[a % 3 == 0] * 2
    np.flush()
    before = np.stats()["kernels"]
    assert selected[5] == 30
    assert np.stats()["kernels"] == before


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_read_only_array_refuses_a_masked_assignment_in_numpys_words(size):
    a = np.arange(float(size))
    a.flags.writeable = False
    with pytest.raises(ValueError, match="assignment destination is read-only"):
        a[a > 3] = 0
