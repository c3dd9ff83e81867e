"""A function gives one answer for one value, in whatever form that comes."""

import numpy
import pytest

import ndfuse as np
from support import LARGE, sample, works

pytestmark = [
    pytest.mark.skipif("np.stats()['device'] != 'cpu'", reason="other devices have functions of their own"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

UFUNCS = {f.__name__: f for f in vars(numpy).values() if isinstance(f, numpy.ufunc) and not f.signature}
FUNCTIONS = [name for name, ufunc in UFUNCS.items() if ufunc.nout == 1] + ["sinc", "angle"]
COUNT = 300


class Subclass(numpy.ndarray):
    pass


def misaligned(values):
    moved = numpy.frombuffer(bytearray(values.nbytes + 1), values.dtype, offset=1)
    moved[:] = values
    return moved


def packed(values):
    records = numpy.zeros(len(values), [("tag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


WHOLE = {
    "large": lambda values: np.array(numpy.tile(values, LARGE // COUNT + 1)),
    "strided": lambda values: np.array(values.repeat(3))[::3],
    "list": list,
    "NumPy's": numpy.array,
    "misaligned": misaligned,
    "packed": packed,
    "swapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "subclass": lambda values: values.view(Subclass),
}
EACH = {"scalar": lambda value: value, "0-d": np.array, "NumPy's 0-d": numpy.array}


def assert_equal(got, want, form):
    numpy.testing.assert_array_equal(numpy.array(got)[: len(want)], want, form)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_form_gives_the_same(name):
    function = getattr(np, name)
    for dtype in "efdFD":
        operands = [sample(COUNT, dtype, seed) / (1 + seed) for seed in range(getattr(function, "nin", 1))]
        operands[0][::2] /= 4
        try:
            want = numpy.array(function(*map(np.array, operands)))
        except TypeError:
            continue
        for form, convert in WHOLE.items():
            assert_equal(function(*map(convert, operands)), want, f"{form} {dtype}")
        for form, convert in (EACH | ({"Python's": lambda value: value.item()} if dtype in "dD" else {})).items():
            assert_equal([function(*map(convert, values)) for values in zip(*operands, strict=True)], want, form)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("exponent", [3, 7, 16, -2, 1.5, -0.37, 41.3])
def test_the_power_of_an_element_is_the_element_of_the_power(dtype, exponent):
    values = abs(sample(10 * LARGE, dtype))
    assert_equal([value**exponent for value in values], numpy.array(np.array(values) ** exponent), "scalar")
    assert_equal([1.7**value for value in values], numpy.array(1.7 ** np.array(values)), "exponent")


@pytest.mark.parametrize("dtype", "fdD")
@pytest.mark.parametrize("exponent", [2, 0.5, -1, 1])
def test_the_exponents_that_have_cheaper_forms(dtype, exponent):
    values = sample(LARGE, dtype)
    for function in (np.power, np.float_power):
        want = numpy.array(function(np.array(values), exponent))
        assert_equal([function(value, exponent) for value in values], want, "scalar")
        assert_equal(function(misaligned(values), exponent), want, "misaligned")
        assert_equal(function(np.array(values), np.array(exponent, dtype)), want, "0-d exponent")


def test_calls_with_options_and_masked_arrays():
    values = abs(sample(COUNT))
    want = numpy.array(np.log1p(np.array(values)))
    in_place = np.array(values)
    np.log1p.at(in_place, np.arange(COUNT))
    assert_equal(in_place, want, "at")
    assert_equal(np.log1p(np.array(values), signature="d->d"), want, "signature")
    assert_equal(np.log1p(numpy.ma.array(values, mask=False)), want, "masked")
    works("np.hypot.reduce(a), np.hypot.accumulate(a)", a=values, native=False)


def test_numpy_itself_is_as_it_was():
    values = abs(sample(LARGE))
    np.log1p(values[0])
    theirs, ours = numpy.hypot(values, 0.3), numpy.array(np.hypot(values, 0.3))
    assert (theirs != ours).any()
    assert theirs.tolist() == [abs(complex(value, 0.3)) for value in values]


@pytest.mark.parametrize(
    ("call", "words"), [("log(0.0)", "divide"), ("exp(1e4)", "overflow"), ("arcsin(2)", "invalid")]
)
def test_scalars_warn(call, words):
    with pytest.warns(RuntimeWarning, match=words):
        eval(f"np.{call}")


def test_exact_values_stay_exact():
    assert [np.log10(10.0**k) for k in range(23)] == list(range(23))
    assert [np.log2(2.0**k) for k in range(-99, 99)] == list(range(-99, 99))
    assert [np.cbrt(k**3) for k in range(999)] == list(range(999))
    assert (np.exp(1), np.log(np.e), np.hypot(3, 4), np.arccos(-1), 4 * np.arctan(1)) == (np.e, 1, 5, np.pi, np.pi)
