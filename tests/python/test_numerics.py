"""Rounding, closeness, calculus and the reductions that skip NaN, compared with NumPy."""

import itertools
import warnings

import numpy
import pytest

import ndfuse as np
from support import DTYPES, LARGE, agree, fails, sample, works

VIEWS = ["a", "a.T", "a.transpose(1, 0, 2)", "a[::-1, :, ::2]"]
SPECIAL = numpy.array([0.0, -0.0, 1, 1 + 1e-6, 1e-9, numpy.nan, numpy.inf, -numpy.inf, 2.5])
NAN_REDUCTIONS = ["nansum", "nanprod", "nanmin", "nanmax", "nanmean", "nanvar", "nanstd", "nanargmin", "nanargmax"]


def holed(shape, dtype):
    values = sample(shape, dtype)
    if values.dtype.kind in "fc":
        values.flat[::7] = numpy.nan
    return values


def warned(source, module, a):
    with warnings.catch_warnings(record=True, action="always") as caught:
        repr(eval(compile(source, "<user>", "eval"), {"np": module, "a": module.array(a)}))
    return [(str(warning.message), warning.filename if module is np else "<user>") for warning in caught]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_round(dtype):
    for view, decimals in itertools.product(VIEWS, [0, 1, 3, -1, 12]):
        works(f"v = {view} * 9; np.round(v, d), v.round(d), np.around(v, d)", a=sample((3, 4, 5), dtype), d=decimals)
    works("a.round(2, a) is a, np.round(a[0, ...], 1), np.round(a + 2j * a, 1)", a=sample(LARGE, dtype))
    works("a.astype(int).round(-1), a.round(30)", a=sample(5, dtype), native=False)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    a, b = sample((3, 4), dtype), sample((3, 4), dtype, 1)
    for source in [
        "np.diff(a), np.diff(a, 2, 0), np.diff(a, prepend=0), np.diff(a, 1, 0, b, b[:1]), np.diff(a, 9)",
        "np.isclose(a, b, 0.5), np.isclose(a, 1), np.isclose(2.0, b[0], atol=1), np.allclose(a, a), np.allclose(a, b)",
        "np.array_equal(a, b), np.array_equal(a, a.tolist()), np.array_equal(a, a[0]), np.array_equal(a, a, True)",
        "np.nan_to_num(a), np.nan_to_num(a, False) is a, np.angle(a), np.angle(a, True), np.polyval([1, 0, 2], a)",
        "np.trapezoid(a), np.trapezoid(a, dx=0.5, axis=0), np.trapezoid(a, [0, 1, 3, 4]), np.polyval(b[0], a)",
        "np.average(a), np.average(a, 1, returned=True), np.average(a, 0, [1, 2, 3], True)",
        "np.average(a, weights=abs(b)), np.average(a, (0, 1), abs(b), keepdims=True)",
    ]:
        works(source, a=a, b=b, ulps=30)
    for source in ["np.ptp(a), np.ptp(a, 0), np.ptp(a.T, 1, keepdims=True)", "np.sinc(a)", "np.gradient(a, 2)"]:
        agree(source, a=a, ulps=30, native=None if dtype[0] in "c?" or dtype == "f2" else True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_special_values(dtype):
    for source in [
        "np.isclose(a[:, None], a), np.isclose(a, a[:, None], equal_nan=True), np.isclose(a, np.inf)",
        "np.array_equal(a, a), np.array_equal(a, a + 0, True), np.isposinf(a.real), np.isneginf(a.real)",
        "np.nan_to_num(a), np.nan_to_num(a, nan=-1, posinf=np.float64(7), neginf=np.nan), np.nan_to_num(a[::2], False)",
    ]:
        works(source, a=SPECIAL.astype(dtype))
    assert warned("np.isclose(a, a)", np, SPECIAL.astype(dtype)) == []
    works("np.sinc(a.real)", a=SPECIAL.astype(dtype), ulps=4)
    works("np.sinc(a.real[:2])", a=SPECIAL.astype(dtype))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_each_part_of_a_complex_exponential_is_accurate(dtype):
    rng, limits = numpy.random.default_rng(0), numpy.finfo(dtype)
    angles = rng.uniform(-1, 1, LARGE) * 10 ** rng.uniform(-3, 9, LARGE)
    z = (rng.uniform(-0.8, 1, LARGE) * numpy.log(limits.max) + 1j * angles).astype(dtype)
    found, wanted = numpy.asarray(np.exp(np.array(z))), numpy.exp(z.astype(numpy.clongdouble))
    errors = abs(found.view(limits.dtype) - wanted.view(numpy.longdouble))
    assert (errors <= 4 * numpy.spacing(abs(found.view(limits.dtype)))).all()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("order", [1, 2])
def test_gradient(view, order):
    for arguments in [
        "",
        "0.3,",
        "2, 0.5, np.float32(3),",
        "0.1, axis=1,",
        "x, 2, axis=(0, -1),",
        "x * 0 + i, axis=0,",
    ]:
        source = f"v = {view}; i = np.arange(len(v)); x = 1.3**i; np.gradient(v, {arguments} edge_order=o)"
        for dtype in ("f4", "f8"):
            works(source.replace("1.3**i", "i * i * 0.3"), a=sample((3, 4, 5), dtype), o=order)
    works("np.gradient(a, edge_order=o), np.gradient(a[0], a[1], edge_order=o)", a=sample((80, 70)), o=order)


def test_bad_arguments():
    for source in ["np.gradient(a[:1])", "np.gradient(a, [1, 2])", "np.diff(a, -1)", "np.isclose(a, a[:2])"]:
        fails(source, ValueError, a=sample(3))
    fails("np.average(a, weights=a * 0)", ZeroDivisionError, a=sample(3))
    fails("np.average(a, weights=a[:2])", TypeError, a=sample(3))
    fails("np.nanargmax(a * np.nan)", ValueError, a=sample(3))
    fails("np.nanmax(a[:0])", ValueError, a=sample(3))


@pytest.mark.skipif(not hasattr(numpy, "cumulative_sum"), reason="needs NumPy 2.1")
def test_cumulative():
    for view, name in itertools.product(VIEWS, ["cumulative_sum", "cumulative_prod"]):
        source = f"f = np.{name}; v = {view}; f(v, axis=1), f(v, axis=-1, include_initial=True), f(v[0, 0], dtype='f4')"
        works(source, a=sample((3, 4, 5), "i2"))
    fails("np.cumulative_sum(a)", ValueError, a=sample((2, 2)))


@pytest.mark.parametrize("name", NAN_REDUCTIONS)
def test_reductions_that_skip_nan(name):
    for view, dtype in itertools.product(VIEWS, ["i2", "f4", "f8"]):
        source = f"f = np.{name}; v = {view}; f(v[0]), f(v, 0), f(v, axis=-1, keepdims=True)"
        works(source, a=holed((3, 4, 5), dtype), ulps=30)
    works(f"np.{name}(a, 1)", a=holed((LARGE, 3), "f8"), ulps=30)
    works(f"np.{name}(a, 1)", a=holed((4, 3), "c8"), ulps=30, native=None)
    empty_row = numpy.array([[numpy.nan, numpy.nan], [numpy.inf, numpy.nan], [1, 2]])
    for source in [] if "arg" in name else [f"np.{name}(a[::2], 1)", f"np.{name}(a[0])", f"np.{name}(a[2])"]:
        works(source, a=empty_row)
        assert warned(source, np, empty_row) == warned(source, numpy, empty_row)
    works(f"np.{name}(a[1])", a=empty_row)


def test_other_functions_that_skip_nan():
    source = "np.nancumsum(a), np.nancumprod(a.T, 1), np.nanvar(a, 0, ddof=1), np.nanstd(a, (0, 1), ddof=99)"
    works(source, a=holed((3, 4), "f8"), ulps=30)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_frexp_of_every_exponent(dtype):
    info = numpy.finfo(dtype)
    powers = numpy.ldexp(info.dtype.type(1), numpy.arange(info.minexp - info.nmant, info.maxexp))
    values = numpy.concatenate([powers, -numpy.nextafter(powers, 0), [0, numpy.inf, -numpy.inf]], dtype=dtype)
    mantissas, exponents = map(numpy.asarray, np.frexp(np.array(values)))
    assert mantissas.tobytes() == numpy.frexp(values)[0].tobytes()
    assert exponents.tolist() == [*numpy.frexp(values[:-2])[1], 0, 0]


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("name", ["arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"])
def test_inverse_functions_on_their_branch_cuts(name, dtype):
    parts = [0.0, -0.0, 0.5, 1, -1, 2, -30, 800, 1e30, -numpy.inf]
    z = numpy.array([complex(re, im) for re in parts for im in parts if abs(re) + abs(im) != 1], dtype)
    got, want = (numpy.asarray(getattr(module, name)(module.array(z))).view(z.real.dtype) for module in (np, numpy))
    numpy.testing.assert_allclose(got, want, rtol=20 * numpy.finfo(dtype).eps)
