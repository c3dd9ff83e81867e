"""Subscripts, assignment and views."""

import itertools
import random

import numpy
import pytest

import ndfuse as np
from support import DTYPES, LARGE, agree, fails, sample, works


def random_key(rng):
    def bound():
        return rng.choice(["", "", str(rng.randint(-7, 7))])

    def item():
        return rng.choice([str(rng.randint(-4, 4)), f"{bound()}:{bound()}", f"{bound()}:{bound()}:{bound()}", "None"])

    items = [item() for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.3:
        items.insert(rng.randint(0, len(items)), "...")
    return ", ".join(items)


def test_random_basic_indices():
    rng, a = random.Random(0), sample((4, 5, 3))
    for _ in range(600):
        key = random_key(rng)
        agree(f"a[{key}]", a=a)
        agree(f"a[{key}] = 9; a", a=a)
        agree(f"a[{key}] = a[::-1, ::-1][{key}] * 2; a", a=a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_elements_are_numpy_scalars(dtype):
    works("a[1, 2], a[-1][0], a[np.int8(1), np.uint64(0)], a[0, 0, ...], a[0, 0, ...][()]", a=sample((2, 3), dtype))
    works("list(a), list(a[0]), list(reversed(a[1])), len(a)", a=sample((2, 3), dtype))


def test_assigning_any_scalar_to_any_dtype():
    python = [True, 3, -1, 300, 2**63, 2**70, 2.7, -0.5, 1e300, float("nan"), float("inf"), 1j, "5", None]
    typed = [numpy.int64(300), numpy.int8(-1), numpy.float32(2.5), numpy.float64("nan"), numpy.complex64(1 + 1j)]
    for dtype, s in itertools.product(DTYPES, python + typed):
        for source in ("a[1] = s; a", "a[1:] = s; a", "a.fill(s); a", "np.full(2, s, a.dtype)", "np.full_like(a, s)"):
            agree(source, a=sample(3, dtype), s=s, native=None)


@pytest.mark.parametrize("size", [6, LARGE])
@pytest.mark.parametrize(
    "source",
    [
        "a[0] = b; a",
        "a[:] = b[None, None]; a",
        "a[:, 1] = [7, 8]; a",
        "a[...] = numpy.arange(len(b)); a",
        "a[0, 0] = b[1, ...].astype('f8'); a[1, 1] = b[0]; a",
        "b[:] = a[0]; b",
        "a[:, 1:] = a[:, :-1]; a",
        "a[...] = a[::-1, ::-1]; a",
        "v = a[1, ::2]; v += 1; a",
        "a.T[1] = 5; a",
        "a.real = 3; a",
        "a[: 10**30], a[-(10**30) :], a[:: 10**30], a[:: -(10**30)]",
    ],
)
def test_assignment(source, size):
    works(source, a=sample((2, size)), b=sample(size, "i4"))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("a[3]", IndexError),
        ("a[0, -5]", IndexError),
        ("a[0, 0, 0]", IndexError),
        ("a[..., ...]", IndexError),
        ("a[1.0]", IndexError),
        ("a[2**70]", IndexError),
        ("a[-(2**63)]", IndexError),
        ("a[::0]", ValueError),
        ("a[1.5:]", TypeError),
        ("a[0] = [1, 2]; a", ValueError),
        ("a[0] = [[1, 2, 3, 4]] * 2; a", ValueError),
        ("a[0, 0] = a[0]; a", ValueError),
        ("del a[0]; a", ValueError),
        ("np.broadcast_to(a, (2, 3, 4))[0] = 1; a", ValueError),
        ("len(a[0, 0, ...])", TypeError),
        ("iter(a[0, 0, ...])", TypeError),
        ("a.reshape(5)", ValueError),
        ("a.reshape(-1, -1)", ValueError),
        ("a.transpose(0, 0)", ValueError),
        ("a.swapaxes(0, 2)", numpy.exceptions.AxisError),
        ("a.squeeze(0)", ValueError),
        ("np.expand_dims(a, 4)", numpy.exceptions.AxisError),
        ("np.moveaxis(a, [0, 0], [0, 1])", ValueError),
        ("np.broadcast_to(a, (4, 4))", ValueError),
        ("a[0].mT", ValueError),
        ("t = a.T; t.shape = 12; t", AttributeError),
        ("a.imag = 1; a", TypeError),
    ],
)
def test_refused(source, kind):
    fails(source, kind, a=sample((3, 4)))


@pytest.mark.parametrize(
    "view",
    [
        "a.T",
        "a.mT",
        "a.transpose()",
        "a.transpose(None)",
        "a.transpose(1, -1, 0)",
        "a.transpose((2, 0, 1))",
        "np.transpose(a, axes=[0, 2, 1])",
        "a.swapaxes(0, -1)",
        "np.moveaxis(a, 0, -1)",
        "np.moveaxis(a, (0, 1), (2, 0))",
        "a.reshape(-1)",
        "a.reshape(6, 4)",
        "a.reshape((4, -1), order='F')",
        "a.T.reshape(6, 4)",
        "a.T.reshape(6, 4, order='A')",
        "a[:, :, ::2].reshape(6, 2)",
        "np.reshape(a, (3, 8))",
        "a.ravel()",
        "a.T.ravel()",
        "a.T.ravel('K')",
        "a.ravel('F')",
        "a[0, 0, ::2].ravel()",
        "a.flatten()",
        "a[:1, :, 1:2].squeeze()",
        "np.squeeze(a[:1, :, 1:2], axis=-1)",
        "np.expand_dims(a, 1)",
        "np.expand_dims(a.T, (0, -1))",
        "np.atleast_2d(a[0, 0])",
        "np.atleast_1d(a[0, 0, 0, ...])",
        "a.real",
        "np.imag(a)",
        "a.view()",
        "a.view('f8')",
        "numpy.transpose(a)",
    ],
)
def test_a_write_goes_through_a_view_and_not_through_a_copy(view):
    works(f"v = {view}; w = v.copy(); v[...] = 0; v, w", a=sample((2, 3, 4), "c16"))


def test_read_only_views():
    works("np.broadcast_to(a, (2, 3, 4)), np.broadcast_to(a[:, :1], (3, 5)), a.imag", a=sample((3, 4)))


def test_attributes():
    described = "v.shape, v.ndim, v.size, v.dtype, v.itemsize, v.nbytes, v.strides, repr(v.flags), v.flags.num"
    for view in ("a", "a.T", "a[::2, ::-1]", "a[0, 0, ...]"):
        works(f"v = {view}; {described}, v.flags['C'], v.flags.forc, v.base is a", a=sample((3, 4), "f4"))
    works("a[1:][1:].base is a, np.shape(a), np.ndim(a), np.size(a)", a=sample((3, 4)))


def test_changing_an_array_in_place():
    a = sample((3, 4))
    works("v = a[:]; v.shape = (2, -1); v[1] = 0; v", a=a)
    works("v = a[:]; v.dtype = 'i8'; v", a=a)
    works("v = a.copy(); v.resize(5, 3, refcheck=False); v", a=a)
    works("v = a.copy(); v.resize((2, 6)); v", a=a)
    works("a.flat[5] = 1; a.flat = [1, 2]; a", a=a)
    fails("a.flags.writeable = False; a[0] = 1; a", ValueError, a=a)
    fails("a.setflags(write=False); a[1:] += 1; a", ValueError, a=a)
    works("a.setflags(write=False); a.flags['WRITEABLE'] = True; a[0] = 1; a", a=a)


def test_read_only_memory_stays_so():
    a = np.asarray(numpy.frombuffer(b"12345678", "u1"))
    for array in (a, a[1:]):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
