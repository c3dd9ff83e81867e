"""What is not arithmetic on plain arrays: other dtypes, files, pickles, subclasses and checks of type."""

import pickle

import numpy
import pytest

import ndfuse as np
from support import LARGE, assert_same, is_ours, run_interpreter, run_python, sample, works


@pytest.mark.parametrize(
    "source",
    [
        "s = np.array(['b', 'a', 'c']); b = a[0, :3]; s[b > 0], np.char.upper(s), np.where(b > 0, s, '-'), b[s == 'a']",
        "d = np.datetime64('2020-01-01') + np.arange(4); d, np.diff(d).astype(int) * a[0, 1:], d[np.argsort(a[0])]",
        "r = np.zeros(4, 'f8, i4'); r['f0'] = a[0]; r['f0'] += a[1]; r, np.rec.fromarrays([a[0], a[1]]).tolist()",
        "o = np.empty(2, object); o[0] = a[0]; o[1] = None; o[0].tolist(), (a.astype(object) * 2).tolist()",
        "m = np.ma.masked_array(a, a > 0); m[0] = a[1]; (m + a).tolist(), (a * m).tolist(), m.mean(), np.ma.median(m)",
        "np.ma.masked_less(a, 0).view(np.ndarray).tolist(), np.array(['x']).view(type=np.ndarray).tolist()",
        "np.vectorize(abs)(a).tolist(), np.poly1d(a[0])(a).tolist(), np.polynomial.Polynomial(a[0])(a).tolist()",
        "f'{a[0, 0]:.2f} {a} {a!r} {a[0, 0, ...]:.1f}', np.array2string(a, precision=2), '%s' % a[:0]",
        "a.flat[a.ravel() > 0] = 0; a.flat[::5] += 1; a.flat[np.array([1, 2])], list(a.flat), a.flat == 0, a.flat[3]",
        "f = a.T.flat; next(f), f.index, f.coords, len(f), f.base.shape, isinstance(f, np.flatiter), np.array(f)",
        "[isinstance(x, kind) for x in (a, a.astype(str), a[0, 0]) for kind in (np.ndarray, numpy.ndarray)]",
        "type(a) == np.ndarray == type(a.astype(str)), a.__class__ == np.ndarray, __import__('sys').getsizeof(a)",
        "numpy.testing.assert_equal({'a': a}, {'a': a + 0}), numpy.testing.assert_array_almost_equal_nulp(a, a)",
    ],
)
def test_it_is_as_in_numpy(source):
    works(source, a=sample((4, 4)), native=None)


def test_numpys_own_assertions_can_fail():
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 3"):
        numpy.testing.assert_equal(np.arange(3), np.array([0, 1, 5]))


@pytest.mark.parametrize(
    "source",
    [
        "np.save(d + '/a.npy', a.T * 2); np.load(d + '/a.npy')",
        "np.savez(d + '/a.npz', a + 1, b=a); [x.tolist() for x in np.load(d + '/a.npz').values()]",
        "np.savetxt(d + '/a.txt', a + 1); np.loadtxt(d + '/a.txt'), np.genfromtxt(d + '/a.txt')",
        "(a + 1).tofile(d + '/a'); np.fromfile(d + '/a')",
        "m = np.memmap(d + '/m', float, 'w+', shape=a.shape); m[:] = a * 2; m += a; m.flush(); np.fromfile(d + '/m')",
    ],
)
def test_files(source, tmp_path):
    works(source, a=sample((2, LARGE)), d=str(tmp_path), native=None)


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_loads_as_ours_here_and_as_numpys_without_ndfuse(protocol):
    a = np.arange(6).reshape(2, 3).T + 1
    stored = pickle.dumps([a, numpy.ones(2)], protocol)
    ours, theirs = pickle.loads(stored)
    assert_same(ours, numpy.asarray(a))
    assert type(theirs) is numpy.ndarray and b"ndfuse" not in stored
    child = run_interpreter(["-Werror", "-c", f"import pickle; a = pickle.loads({stored})[0]; print(type(a), a[2])"])
    assert child.stdout == "<class 'numpy.ndarray'> [3 6]\n", child.stderr


def test_a_subclass_can_be_written_as_numpy_documents():
    class Tagged(np.ndarray):
        def __new__(cls, values, tag):
            made = np.asarray(values).view(cls)
            made.tag = tag
            return made

        def __array_finalize__(self, model):
            self.tag = getattr(model, "tag", None)

        def __getitem__(self, key):
            return np.ndarray.__getitem__(self, key)

        def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
            plain = [x.view(np.ndarray) if isinstance(x, Tagged) else x for x in inputs]
            return Tagged(getattr(ufunc, method)(*plain, **keywords), self.tag)

    a = np.arange(4.0)
    for result in ((a + Tagged(a, "m"))[1:], np.multiply(Tagged(a, "m"), 2)[1:]):
        assert (type(result), result.tag, result.tolist()) == (Tagged, "m", [2, 4, 6])
    assert np.ndarray.__new__(Tagged, (2,)).tag is None and np.ndarray.__len__(a) == 4


def test_an_array_method_may_return_our_array():
    class Holder:
        def __array__(self, dtype=None, copy=None):
            return np.arange(3.0) * 2

    assert numpy.asarray(Holder()).tolist() == np.array(Holder()).tolist() == [0, 2, 4]
    assert is_ours(np.ones(3) + Holder())


def test_an_export_can_be_made_writable_again_only_if_its_array_is():
    exported = numpy.asarray(np.ones(2))
    for flag in (False, True):
        exported.flags.writeable = flag
    with pytest.raises(ValueError, match="WRITEABLE"):
        numpy.asarray(np.broadcast_to(np.ones(2), (2,))).flags.writeable = True


FALLBACKS = """import numpy, pathlib, ndfuse as np
a = np.array([3.0, 1.0, 2.0]) * 1
repr(a), a.tolist(), np.testing.assert_allclose(a, a), np.seterr()
exec(compile("import numpy; numpy.median(a)", "site-packages/library.py", "exec"), {"a": a})
def attempt(call):
    try:
        call()
    except RuntimeError as error:
        print(error)
attempt(lambda: a.partition(1))
attempt(lambda: numpy.median(a))
attempt(lambda: np.linalg.eigvals(a[:1, None]))
attempt(lambda: np.add.reduceat(a, [0]))
attempt(lambda: np.bartlett(3))
print(a)
"""
NAMES = ["ndarray.partition", "median", "linalg.eigvals", "add.reduceat", "bartlett"]
MESSAGES = [f"ndfuse: numpy.{name} falls back to NumPy at <string>:{line}" for line, name in enumerate(NAMES, 10)]


def test_fallbacks_can_warn():
    child = run_python(FALLBACKS, NDFUSE_FALLBACK="warn")
    warned = [line.partition("RuntimeWarning: ")[2] for line in child.stderr.splitlines() if "Warning" in line]
    assert (warned, child.stdout) == (MESSAGES, "[1. 2. 3.]\n")


def test_fallbacks_can_raise_and_then_change_nothing():
    errors = [f"{message}, and the fallback setting is error" for message in MESSAGES]
    assert run_python(FALLBACKS, NDFUSE_FALLBACK="error").stdout.splitlines() == [*errors, "[3. 1. 2.]"]


def test_what_a_gpu_leaves_to_the_host_is_reported():
    source = f"import ndfuse as np\nnp.arctanh(np.empty({LARGE}, 'c8'))"
    child = run_python(source, NDFUSE_FALLBACK="error", NDFUSE_DEVICE="opencl0:0")
    assert "an operation on opencl0:0 falls back to the host at <string>:2" in child.stderr


def test_a_bad_fallback_setting_is_refused():
    child = run_python("import ndfuse", NDFUSE_FALLBACK="raise")
    assert child.stderr.endswith("ValueError: NDFUSE_FALLBACK must be allow, warn or error, not 'raise'\n")
