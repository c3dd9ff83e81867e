"""Sorting, searching, Fourier transforms and linear systems."""

import numpy
import pytest

import ndfuse
from support import DTYPES, LARGE, fails, run_python, sample, works


def with_specials(shape, dtype):
    a = sample(shape, dtype)
    if a.dtype.kind in "fc":
        a.flat[::7], a.flat[3::11], a.flat[5::13], a.flat[1::17] = numpy.nan, numpy.inf, -numpy.inf, 0
    if a.dtype.kind == "c":
        a.imag.flat[::5] = numpy.nan
    return a


@pytest.mark.parametrize("dtype", DTYPES)
def test_order(dtype):
    a = with_specials((3, 4, 25), dtype)
    for axis in (0, 1, -1, None):
        works(f"np.sort(a, {axis}, kind='stable'), np.argsort(a, {axis}, stable=True)", a=a)
        works(f"b = a.T[::-1]; np.sort(b, {axis}, 'stable'), b.argsort(axis={axis}, kind='mergesort')", a=a)
    works("a[::2].sort(axis=1, kind='stable')", a=a)
    for side in ("left", "right"):
        works(f"np.searchsorted(np.sort(a, None), b, '{side}')", a=a, b=with_specials((2, LARGE), dtype))


@pytest.mark.parametrize("keys", ["2", "2.5", "[0, 1.5]", "np.float32(1)", "a[:0]", "a.reshape(4, 5).T * 0.5"])
def test_keys_of_any_kind(keys):
    works(f"a.searchsorted({keys}), np.searchsorted(a[:0], {keys}), np.searchsorted([1, 2], a)", a=numpy.arange(20))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8", "c16"])
def test_keys_that_lie_close(dtype):
    table, keys = numpy.sort(with_specials(1000, dtype)), numpy.sort(with_specials(LARGE, dtype))
    works("[a.searchsorted(k, side) for k in (b, b[::-1]) for side in ('left', 'right')]", a=table, b=keys)


def test_bad_orders():
    a = sample((3, 4))
    fails("np.sort(a, 2)", numpy.exceptions.AxisError, a=a)
    fails("np.sort(a, kind='zigzag')", ValueError, a=a)
    fails("np.sort(a, kind='stable', stable=True)", ValueError, a=a)
    fails("np.broadcast_to(a, (2, 3, 4)).sort()", ValueError, a=a)
    fails("np.searchsorted(a, 1)", ValueError, a=a)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(6, 5, 7), (3, 144, 154)])
def test_transforms(dtype, shape):
    a = sample(shape, dtype)
    for name in ("fft", "ifft", "irfft", *(["rfft"] if a.dtype.kind != "c" else [])):
        calls = ["(a)", "(a, 9, 0)", "(a.T, 2)", "(a, 1)", "2(a)", "2(a, (4, 11), (2, 0))", "n(a[::-1])"]
        for call, norm in zip(calls, [None, "ortho", "forward", "backward"] * 2, strict=False):
            # Errors are relative to the largest element.
            works(f"x = np.fft.{name}{call[:-1]}, norm={norm!r}); x / float(abs(x).max().round() + 1)", ulps=16, a=a)


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8", "c8", "c16"])
def test_transforms_of_one_signal(dtype):
    for length, call in [(512, "fft(a)"), (1009, "ifft(a)"), (2000, "fft(a[::-2])"), (600, "ifft(a, axis=-1)")]:
        works(f"x = np.fft.{call}; x / float(abs(x).max().round() + 1)", ulps=16, a=sample(length, dtype))
    works("np.fft.fft(a), np.fft.ifft(a)", native=None, ulps=64, a=numpy.eye(1, 600, dtype="f2")[0])


def test_shifts_and_bad_transforms():
    a = sample((4, 5))
    works("np.fft.fftshift(a), np.fft.ifftshift(a, 1), np.fft.fftshift(a, (0,))", native=None, a=a)
    fails("np.fft.fft(a, 0)", ValueError, a=a)
    fails("np.fft.fft(a, norm='none')", ValueError, a=a)
    fails("np.fft.rfft(a * 1j)", TypeError, a=a)
    fails("np.fft.fft2(a[0])", IndexError, a=a)


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("side", [1, 5, 70])
def test_linear_systems(dtype, side):
    a = sample((2, side, side), dtype) + (8 * side * numpy.eye(side)).astype(dtype)
    b = sample((3, 1, side, 2), dtype, seed=1)
    works("np.linalg.solve(a[:, ::-1], b), np.linalg.solve(a[0].T, b[0, 0, :, 0]), np.linalg.inv(a)", ulps=64, a=a, b=b)
    works("np.linalg.cholesky(a), np.linalg.cholesky(a, upper=True)", ulps=64, a=a)


@pytest.mark.parametrize("side", [3, 70])
def test_failures_raise_as_in_numpy(side):
    a = numpy.ones((side, side))
    for call in ("inv(a)", "solve(a, a[0])", "cholesky(-a)", "inv(a[1:])", "cholesky(a[0])"):
        fails(f"np.linalg.{call}", numpy.linalg.LinAlgError, a=a)
    fails("np.linalg.solve(a, a[1:])", ValueError, a=a)
    fails("np.linalg.inv(a.astype('f2'))", TypeError, a=a)
    works("np.isnan(np.linalg.inv(a * np.nan)).all()", native=None, a=a)


def test_numpys_routines_are_counted_and_used_on_cpu_alone():
    a = ndfuse.array(sample((4, 4)))
    before = ndfuse.stats()
    ndfuse.sort(a), ndfuse.linalg.inv(a), ndfuse.fft.fft(a)
    after = ndfuse.stats()
    assert after["library_calls"] - before["library_calls"] == (3 if a.device == "cpu" else 0)
    assert after["fallbacks"] == before["fallbacks"]


@pytest.mark.parametrize(("setting", "expected"), [({}, 20), ({"OPENBLAS_THREAD_TIMEOUT": "9"}, 9)])
def test_idle_blas_threads_poll_briefly_unless_the_user_says(setting, expected):
    program = """
import ctypes, numpy
a = numpy.ones((300, 300))
before = (a @ a).sum()
import ndfuse
assert (a @ a).sum() == before
print(ctypes.CDLL(numpy._core._multiarray_umath.__file__).openblas_thread_timeout())
"""
    child = run_python(program, **setting)
    assert (child.stdout, child.stderr) == (f"{expected}\n", "")
