"""New arrays, copies and conversions."""

import copy
import itertools
import pickle
import weakref

import numpy
import pytest

import ndfuse as np
from support import DTYPES, LARGE, agree, assert_same, fails, fallbacks, sample, works


@pytest.mark.parametrize("dtype", DTYPES)
def test_filled(dtype):
    for shape, order in itertools.product([(), 0, 3, (2, 3), [2, 0], (LARGE, 2)], "CF"):
        source = "np.zeros(s, t, o), np.ones(s, dtype=t, order=o), np.full(s, 3, t, o), np.empty(s, t, o).shape"
        works(source, s=shape, t=dtype, o=order)
    works("np.eye(3, dtype=t), np.eye(2, 5, 1, t), np.eye(4, 2, k=-3), np.eye(2, k=9), np.identity(2, t)", t=dtype)


def test_dtype_of_a_fill_value():
    works("np.full(2, True), np.full(2, 1), np.full(2, 1.5), np.full(2, 1j), np.full(2, np.float32(1))")
    works("np.full((2, 3), a), np.full_like(a, a[::-1], 'i4')", a=sample(3, "f4"))
    works("np.full(2, 2**63), np.full((2, 2), [1, 2.5], 'i1')", native=False)


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize(
    "view", ["a", "a.T", "a.transpose(1, 0, 2)", "a[::-1, :, ::2]", "a.T[::2]", "np.broadcast_to(a[0, 0], (2, 3, 4))"]
)
def test_order_of_copies(view, order):
    for source in [
        "np.zeros_like(v, order=o), np.ones_like(v, 'i1', o), np.full_like(v, 2, order=o)",
        "np.zeros_like(v, order=o, shape=(3, 2, 5)), np.ones_like(v, order=o, shape=(2, 3))",
        "np.array(v, order=o), np.copy(v, o), v.copy(o), v.astype('f4', o), v.copy(), np.copy(v)",
        "np.asarray(v, order=o), np.asarray(v, order=o) is v, v.astype('f8', o, copy=False) is v",
        "np.ascontiguousarray(v), np.asfortranarray(v), np.ascontiguousarray(v) is v",
    ]:
        works(f"v = {view}; {source}", a=sample((2, 3, 4)), o=order)


def test_astype_between_every_pair_of_dtypes():
    for given, wanted in itertools.product(DTYPES, DTYPES):
        a = sample(9, given)
        a = abs(a) if wanted[0] == "u" and given[0] == "f" else a
        if given[0] != "c" or wanted[0] in "c?":
            works("a.astype(t), np.astype(a, t), np.array(a, t), np.asarray(a, dtype=t)", a=a, t=wanted)
    with pytest.warns(numpy.exceptions.ComplexWarning):
        np.ones(2, complex).astype(float)
    fails("a.astype('i4', casting='safe')", TypeError, a=sample(3))


@pytest.mark.parametrize(
    "arguments",
    [
        *["5", "0", "-3", "2, 11, 3", "10, 0, -3", "5.0", "0, 1, 0.1", "1, 2.5", "0.3, -7, -0.07", f"{LARGE}"],
        *["stop=4", "1, stop=4, step=2", "np.int64(4)", "0.1, 900, 0.13", "9, dtype='u1'", "0.1, 9, 0.7, 'f4'"],
        *["0.5, 6, 1.7, dtype=int", "300, dtype='i1'", "9, 0, -2, dtype='u2'", "4, dtype=float"],
    ],
)
def test_arange(arguments):
    works(f"np.arange({arguments})")


@pytest.mark.parametrize(
    "arguments",
    ["0, 5, 0", "np.inf", "np.nan", "2, dtype=bool", "3j", "np.int8(5)", "2**62, 2**62 + 3", "start=3", "", "1e18"],
)
def test_unusual_arange(arguments):
    agree(f"np.arange({arguments})", native=None)


def test_array_from_other_things():
    works("np.array([[1, 2], [3, 4.5]]), np.array(3), np.array([]), np.array((1, 2), 'f4'), np.asarray(range(3))")
    works("np.array([a, a + 1]), np.array([a[0], a[1, ...]]), np.array(a, ndmin=3)", a=sample(3))
    works("np.array(['a', 'b']), np.array([None]), np.zeros(2, '>f8'), np.zeros(2, 'M8[s]')", native=None)
    fails("np.array([[1], [2, 3]])", ValueError)
    fails("np.array(a, 'f4', copy=False)", ValueError, a=sample(3))
    fails("np.zeros(-1)", ValueError)
    fails("np.zeros(2.0)", TypeError)
    fails("np.zeros(2, 'nonsense')", TypeError)
    fails("np.zeros((2**40, 2**40))", ValueError)


@pytest.mark.parametrize("dtype", DTYPES)
def test_printing_and_python_values(dtype):
    works("repr(a), str(a), f'{a}', a.tolist(), a.tobytes(), a.item(1), bytes(a.data)", a=sample((2, 3), dtype))
    for conversion in ("bool", "int", "float", "complex", "[1, 2, 3, 4, 5, 6, 7, 8].__getitem__", "'{:.2f}'.format"):
        for shape in [(), (1,), (2,), (0,)]:
            agree(f"{conversion}(a)", a=sample(shape, dtype))


def test_pickle_and_copy():
    values = sample((3, 4), "f4").T
    a = np.array(values)
    with fallbacks(0):
        copies = [copy.copy(a), copy.deepcopy([a])[0], *(pickle.loads(pickle.dumps(a, p)) for p in (2, 5))]
    a[...] = 0
    assert_same(copies, [values] * 4)
    assert pickle.loads(pickle.dumps([np.add, np.linalg.norm, np.ndarray])) == [np.add, np.linalg.norm, np.ndarray]


def test_the_class_stands_for_numpys():
    class Tagged(np.ndarray):
        def __new__(cls, length):
            return np.ndarray.__new__(cls, length)

    assert Tagged.__bases__ == (numpy.ndarray,)
    assert all(isinstance(a, np.ndarray) for a in (np.ones(2), numpy.ones(2), Tagged(2)))
    assert issubclass(Tagged, np.ndarray) and not isinstance([], np.ndarray)
    assert type(np.ones(2).view(Tagged) + 1) is Tagged
    assert type(np.ndarray((2, 3), "i4")) is np.ndarray
    assert np.ndarray.sum(numpy.ones(3)) == np.ndarray.sum(np.ones(3)) == 3
    with pytest.raises(TypeError):
        object.__new__(np.ndarray)
    with pytest.raises(TypeError):
        hash(np.ones(2))


def test_weak_references():
    a = np.ones(3)
    reference = weakref.ref(a)
    assert reference() is a
    del a
    assert reference() is None


def test_an_object_that_answers_to_every_name_is_no_cuda_array():
    class Obliging(numpy.float64):
        def __getattr__(self, name):
            return lambda: name

    assert type(np.array(Obliging(2), dtype=object).item()) is Obliging
