"""`ndfuse.elementwise`, against the same function called on each element."""

import cmath
import functools
import math
import pickle
import types
import warnings
from math import sqrt

import numpy
import pytest

import ndfuse
from support import LARGE, assert_same, fallbacks, is_ours, sample

RATE = 2.0


def huber(x, y):
    size = abs(x - y)
    return 0.5 * size * size if size <= 1 else size - 0.5


def ladder(x, y):
    if x < -2:
        return 0
    elif x < 0 and y > 0 or not y:  # noqa: RUF021
        return 1.5
    elif -1 < y <= 1:
        return x * y
    return max(x, y, 0.25) - min([x, y])


def in_a_row(x, y):
    for bound in (-1, 0, 1):
        if x > bound:
            y = y * 2 + bound
    return y


def escapes(x, y):
    z, c = 0j, complex(x / 2, y / 2)
    for step in range(12):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return step
    return -1


def halves(x, y):
    count = 0
    while count < 6 and abs(x) > 0.3:
        x, count = x / 2, count + 1
    return x + y, count


def uses_math(x, y):
    import math as inner

    if x > 0:
        return math.log(x) + sqrt(x) + inner.atan2(x, y) + math.log(x, 3)
    return math.sin(x) * math.hypot(x, y) + math.floor(y) + int(x) + round(y) + float(x > y) + math.pi


def uses_numpy(x, y):
    fraction, whole = numpy.modf(x)
    return ndfuse.where(x > y, numpy.exp(x), ndfuse.tanh(y)) + numpy.clip(x, -1, 1) + fraction * whole, *divmod(x, y)


def calls_others(x, y):
    return huber(y, x) + sum(uses_math(each, y) for each in (x, -x)) + abs(cmath.exp(1j * x) + 1)


def each_element(function, *arrays):
    results = [function(*elements) for elements in numpy.broadcast(*arrays)]
    return numpy.array(results).T.reshape(-1, *numpy.broadcast(*arrays).shape)


@pytest.mark.parametrize("function", [huber, ladder, in_a_row, escapes, halves, uses_math, uses_numpy, calls_others])
def test_it_gives_what_the_function_gives(function):
    x, y = sample((70, 1)), sample((140,), seed=1)[::-2]
    with fallbacks(0), warnings.catch_warnings():
        warnings.simplefilter("error")
        got = ndfuse.elementwise(function)(ndfuse.array(x), ndfuse.array(y))
    got = got if type(got) is tuple else (got,)
    assert all(map(is_ours, got))
    numpy.testing.assert_allclose(numpy.array(got), each_element(function, x, y), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("device", ["cpu", "opencl0:0", *(name for name in ndfuse.devices() if name == "cuda0")])
def test_it_fuses_with_its_neighbours(device):
    x, function = sample(LARGE), ndfuse.elementwise(ladder)
    with ndfuse.use(device):
        ours = ndfuse.array(x)
        ndfuse.flush()
        before = ndfuse.stats()["kernels"]
        total = (function(ours + 1, ours * 2) * 3).sum()
        assert ndfuse.stats()["kernels"] - before == 1
    assert total == pytest.approx(3 * each_element(ladder, x + 1, x * 2).sum())
    assert ndfuse.elementwise(lambda x: 1)(ours).device == device


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [
        (lambda x: x * 2.5, "f4", "f4"),
        (lambda x: x + 1, "u1", "u1"),
        (lambda x: x / 2, "i2", "f8"),
        (lambda x: x * numpy.float64(2), "f4", "f8"),
        (lambda x: (0.0 if x < -1 else 1.0) if x < 0 else x, "f2", "f2"),
        (lambda x: 0.5 if x < 0 else x, "i1", "f8"),
        (lambda x: 1 if x else 2, "f4", "i8"),
        (lambda x: x > 0 and x < 2, "f4", "?"),
        (lambda x: math.sin(x), "i1", "f8"),
        (lambda x: math.sin(x), "f4", "f4"),
        (lambda x: ndfuse.float32(x), "i8", "f4"),
        (lambda x: x.astype(float) if isinstance(x, int) else x, "i4", "f8"),
        (lambda x: abs(x), "c8", "f4"),
    ],
)
def test_the_types_of_results(function, dtype, expected):
    assert ndfuse.elementwise(function)(ndfuse.array(sample(5, dtype))).dtype == expected


def test_arguments_of_every_kind():
    @ndfuse.elementwise
    def power(x, times, *, scale=1.0):
        return scale * functools.reduce(lambda total, _: total * x, range(times), 1)

    assert_same(power([1.0, 2.0], 3), numpy.array([1.0, 8.0]))
    assert_same(power(numpy.array([2], "f4"), numpy.int64(2), scale=0.5), numpy.array([2], "f4"))
    assert_same(power(2.0, 1, scale=ndfuse.array([1.0, 3.0])), numpy.array([2.0, 6.0]))
    assert_same(power(2.0, 2), numpy.float64(4))
    assert_same(power(ndfuse.array(2, "f4"), 2), numpy.float32(4))
    assert_same(power(ndfuse.ones((0, 3)), 0), numpy.ones((0, 3)))
    assert_same(ndfuse.elementwise(lambda x: power(x, 2) + 1)([3]), numpy.array([10.0]))
    with pytest.raises(TypeError, match="masked array"):
        power(numpy.ma.array([1, 2], mask=[0, 1]), 2)
    assert_same(pickle.loads(pickle.dumps(ndfuse.elementwise(huber)))([4.0], 1), numpy.array([2.5]))


def test_results_are_new_arrays_of_the_whole_shape():
    x, y = ndfuse.arange(3.0), ndfuse.zeros((2, 1))
    results = ndfuse.elementwise(lambda x, y: (x, 7, x + y, x + y))(x, y)
    results[0][...], results[2][...] = -1, -2
    assert [each.tolist() for each in (x, results[1], results[3])] == [[0, 1, 2], [[7] * 3] * 2, [[0, 1, 2]] * 2]


def test_outputs():
    swap = ndfuse.elementwise(lambda x, y: (y, x))
    x, y = ndfuse.arange(float(LARGE)), ndfuse.zeros(LARGE, "f4")
    assert swap(x, y, out=(x, y))[1] is y
    assert (x.any(), y[-1]) == (False, LARGE - 1)
    ndfuse.elementwise(lambda x: x + 1)(y[:-1], out=y[1:])
    assert_same(y, numpy.arange(LARGE, dtype="f4"))
    for out, error in [((x, y[1:]), ValueError), (x, ValueError), ((x, y.astype(int)), TypeError), ([], TypeError)]:
        with pytest.raises(error):
            swap(x, y, out=out)
    assert not x.any()


def test_only_work_outside_branches_warns():
    x = ndfuse.array(sample(LARGE, "i8"))
    with numpy.errstate(all="raise"):
        assert ndfuse.elementwise(lambda x: 1 / x if x else 0)(x).max() == 1
        assert ndfuse.elementwise(lambda x: 2**x if x >= 0 else 0)(x).max() == 128
        with pytest.raises(FloatingPointError):
            ndfuse.elementwise(lambda x: 1 / x + (1 if x > 0 else 2))(x)


def test_an_exception_counts_if_an_element_reaches_it():
    @ndfuse.elementwise
    def root(x):
        if x < 0:
            raise ValueError("negative")
        return math.sqrt(x)

    assert root([4.0, 9.0]).tolist() == [2, 3]
    with pytest.raises(ValueError, match="negative"):
        root([4.0, -1.0])


def test_it_follows_what_changes_between_calls(monkeypatch):
    offset, table, settings = 1, [10], types.ModuleType("settings")
    settings.factor = 1
    fixed = ndfuse.elementwise(lambda x: (x * RATE + offset) * settings.factor)
    mutable = ndfuse.elementwise(lambda x: x + table[0])
    assert (fixed([1])[0], mutable([1])[0]) == (3, 11)
    monkeypatch.setitem(globals(), "RATE", 5.0)
    assert fixed([1])[0] == 6
    offset = 2
    assert fixed([1])[0] == 7
    settings.factor, table[0] = 2, 20
    assert (fixed([1])[0], mutable([1])[0]) == (14, 21)


def test_a_loop_traces_once_and_compiles_once(capsys):
    @ndfuse.elementwise
    def step(x, rate):
        print("traced")
        return math.exp(-rate * x)

    x, counts = ndfuse.array(numpy.ones(LARGE)), []
    for rate in (0.5, 0.5, 0.5, 0.25):
        assert step(x, rate).max() == pytest.approx(math.exp(-rate))
        counts.append((capsys.readouterr().out, ndfuse.stats()["compilations"]))
    assert [printed for printed, _ in counts] == ["traced\n", "", "", "traced\n"]
    assert counts[1][1] == counts[3][1]


def never_ends(x):
    while x > 1:
        x /= 2
    return x


def doubles_its_paths(x):
    for _ in range(10):
        x = x / 2 if x > 1 else x * 3
    return x


def counts_calls(x):
    global RATE
    RATE += 1
    return x


def hides_errors(x):
    try:
        return [1, 2][int(x)]
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("function", "reason", "line"),
    [
        (never_ends, "constant bound", "while x > 1"),
        (doubles_its_paths, "more than 512 paths", "def doubles_its_paths"),
        (counts_calls, "assigns to `RATE`", "RATE += 1"),
        (hides_errors, "an index", "[1, 2][int(x)]"),
        (lambda x: math.erf(x), "math.erf", "math.erf(x)"),
        (lambda x: {0: 1}[x], "key of a dict", "{0: 1}[x]"),
        (lambda x: x * numpy.ones(3), "as an argument", "x * numpy.ones(3)"),
        (lambda x: numpy.sum(x), "not an elementwise function", "numpy.sum(x)"),
        (lambda x: x if x else None, "returns nothing", "x if x else None"),
        (lambda x: (x, x) if x else x, "different numbers", "(x, x) if x else x"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_line(function, reason, line):
    with pytest.raises(TypeError) as caught:
        ndfuse.elementwise(function)(ndfuse.ones(3))
    cause, place = str(caught.value).split("\n")
    assert reason in cause
    assert f"{__file__}, line " in place
    assert line in place
