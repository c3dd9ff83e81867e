"""Exceptions and floating-point warnings name the user's line."""

import inspect
import io
import traceback
import warnings

import numpy
import pytest

import ndfuse as np
from support import LARGE, assert_same

sizes = pytest.mark.parametrize("size", [4, LARGE])


@pytest.fixture(autouse=True)
def nothing_pending():
    with warnings.catch_warnings(action="ignore"):
        np.flush()


def this_line():
    return inspect.currentframe().f_back.f_lineno


@sizes
@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda a: a + a[1:], ValueError, "could not be broadcast together"),
        (lambda a: a[len(a)], IndexError, "out of bounds for axis 0"),
        (lambda a: a[[len(a)]], IndexError, "out of bounds for axis 0"),
        (lambda a: a.sum(axis=1), numpy.exceptions.AxisError, "axis 1 is out of bounds"),
        (lambda a: a.__iadd__(0.5), TypeError, "Cannot cast ufunc 'add' output"),
        (lambda a: a.astype("u1") + 300, OverflowError, "300 out of bounds for uint8"),
        (lambda a: a**-1, ValueError, "negative integer powers"),
        (lambda a: a @ a[1:], ValueError, "mismatch in its core dimension"),
        (lambda a: a.reshape(3, 7), ValueError, "cannot reshape"),
        (lambda a: np.zeros(2**50), MemoryError, "Unable to allocate"),
        (lambda a: np.broadcast_to(a, (2**45, len(a))) + 1, MemoryError, "Unable to allocate"),
        (lambda a: np.use("gpu0"), ValueError, "Present: cpu, ndarray"),
    ],
)
def test_an_error_is_raised_at_its_line_and_harms_nothing(mistake, kind, words, size):
    a = np.arange(size)
    pending = a * 2
    with pytest.raises(kind, match=words) as caught:
        mistake(a)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.lineno) == (__file__, mistake.__code__.co_firstlineno)
    assert_same([a, pending], [numpy.arange(size), numpy.arange(size) * 2])


@sizes
@pytest.mark.parametrize(
    "operation",
    [
        lambda np, zero: 1 / zero,
        lambda np, zero: zero / zero,
        lambda np, zero: np.log(zero),
        lambda np, zero: np.sqrt(zero - 1),
        lambda np, zero: np.exp(zero + 1000),
        lambda np, zero: 1 // zero.astype(int),
        lambda np, zero: (zero + 1e300).astype("f4"),
        lambda np, zero: (zero + 1e308).sum(),
        lambda np, zero: numpy.divide(1, zero),
    ],
)
def test_a_warning_has_numpys_words_and_the_recording_line(operation, size):
    def issued(module):
        with warnings.catch_warnings(record=True, action="always") as caught:
            numpy.asarray(operation(module, module.zeros(size)))
        return caught

    (ours,), (theirs,) = issued(np), issued(numpy)
    assert (ours.category, str(ours.message)) == (RuntimeWarning, str(theirs.message))
    assert (ours.filename, ours.lineno) == (__file__, operation.__code__.co_firstlineno)


@sizes
def test_a_line_warns_once_by_default(size):
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(3):
            _, line = (1 / np.zeros(size)).max(), this_line()
    assert [warning.lineno for warning in caught] == [line]


@sizes
def test_the_error_state_is_that_of_the_recording_line(size):
    zero = np.zeros(size)
    with np.errstate(divide="ignore"):
        quiet = 1 / zero
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert quiet[0] == numpy.inf
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        loud = 1 / zero
        with np.errstate(all="ignore"):
            assert loud[0] == numpy.inf


@sizes
def test_raise_raises_at_once(size):
    zero = np.zeros(size)
    with np.errstate(divide="raise", under="raise"):
        with pytest.raises(FloatingPointError, match="divide by zero encountered in divide"):
            1 / zero
        with pytest.raises(FloatingPointError, match="underflow encountered in multiply"):
            (zero + 1e-300) * 1e-300


@sizes
def test_call_log_and_print(size, capfd):
    def reports(module):
        calls, log = [], io.StringIO()
        for mode, handler in [("call", lambda *report: calls.append(report)), ("log", log), ("print", None)]:
            with module.errstate(divide=mode, call=handler):
                1 / module.zeros(size)
        return calls, log.getvalue(), capfd.readouterr()

    assert reports(np) == reports(numpy)


@sizes
@pytest.mark.parametrize("read", [numpy.asarray, repr, lambda a: a[0], lambda a: np.flush()])
def test_a_warning_that_is_an_error_is_not_lost(read, size):
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="divide by zero"):
        read(1 / np.zeros(size))
