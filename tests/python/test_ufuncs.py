"""Ufuncs and operators have NumPy's types, values and memory order."""

import itertools

import numpy
import pytest

import ndfuse as np
from support import DTYPES, LARGE, agree, fails, fallbacks, is_ours, sample, works

ELEMENTWISE = sorted({u.__name__ for u in vars(numpy).values() if isinstance(u, numpy.ufunc) and not u.signature})
ELEMENTWISE.remove("isnat")
UNARY = [name for name in ELEMENTWISE if getattr(numpy, name).nin == 1]
BINARY = [name for name in ELEMENTWISE if getattr(numpy, name).nin == 2]
ROUNDED = ("exp", "log", "sin", "cos", "tan", "arc", "pow", "float_pow", "cbrt", "hypot")
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"]
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
# Until then `a ** numpy.int8(2)` took a short cut that ignored the exponent's type.
POWER_PROMOTES = numpy.lib.NumpyVersion(numpy.__version__) >= "2.3.0"


def ulps(name, *operands):
    """NumPy's own complex arithmetic and transcendental functions differ from one processor to the next."""
    if any(numpy.iscomplexobj(operand) for operand in operands):
        return 64
    return 8 if name.startswith((*ROUNDED, "**")) else 0


@pytest.mark.parametrize("name", UNARY)
def test_unary_ufunc_on_every_dtype(name):
    for dtype, size in itertools.product(DTYPES, (23, LARGE)):
        a = sample(size, dtype)
        if name == "reciprocal" and a.dtype.kind in "biu":
            a[a == 0] = 1  # NumPy casts an infinity here, which C leaves undefined
        agree(f"np.{name}(a)", a=a, ulps=ulps(name, a))


@pytest.mark.parametrize("name", BINARY)
def test_binary_ufunc_on_every_pair_of_dtypes(name):
    for left, right in itertools.product(DTYPES, DTYPES):
        a, b = sample(19, left), sample(19, right, seed=1)
        agree(f"np.{name}(a, b)", a=a, b=b, ulps=ulps(name, a, b))


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_special_values(name):
    for dtype in ("f4", "f8"):
        special = numpy.array([0.0, -0.0, 1, -1, 0.5, 2, -3, numpy.inf, -numpy.inf, numpy.nan], dtype)
        source = f"np.{name}(a)" if name in UNARY else f"np.{name}(a[:, None], a)"
        agree(source, a=special, ulps=ulps(name))


@pytest.mark.parametrize("operator", OPERATORS + COMPARISONS)
def test_operator_with_scalars_on_either_side(operator):
    scalars = [True, 2, -1, 0.5, 1.5, 2j, numpy.int8(2), numpy.uint64(3), numpy.float32(1.5), numpy.float64(2.5)]
    for dtype, s in itertools.product(DTYPES, scalars):
        if operator == "**" and isinstance(s, numpy.generic) and not POWER_PROMOTES:
            continue
        a = sample(11, dtype)
        native = None if (operator, dtype) == ("**", "?") else True
        for source in (f"a {operator} s", f"s {operator} a"):
            agree(source, a=a, s=s, ulps=ulps(operator, a, s), native=native)


@pytest.mark.parametrize("operator", OPERATORS)
def test_in_place_operator(operator):
    for left, right in itertools.product(DTYPES, ["?", "u1", "i8", "f4", "f8", "c16"]):
        a, b = sample((3, 5), left), sample(5, right, seed=1)
        native = None if (operator, left) == ("**", "?") else True
        tolerance = ulps(operator, a, b)
        if operator == "**":
            b = abs(b)  # NumPy has written part of the result by the time that it meets a negative integer
        agree(f"c = a; c {operator}= b; c is a", a=a, b=b, ulps=tolerance, native=native)
        agree(f"a[1:, ::-1] {operator}= 3; a", a=a, ulps=tolerance, native=native)


@pytest.mark.parametrize("source", ["-a", "+a", "abs(a)", "~a", "divmod(a, 3)", "divmod(5, a)", "a.conj()"])
def test_other_operators(source):
    for dtype in DTYPES:
        a = sample(9, dtype)
        agree(source, a=a, ulps=ulps("", a))


@pytest.mark.parametrize("s", [300, -129, 2**63, 2**64, -(2**70), 10**40, 1e300])
def test_python_scalar_out_of_range(s):
    for dtype, source in itertools.product(DTYPES, ["a + s", "a < s", "s == a", "a / s", "np.where(a > 1, a, s)"]):
        agree(source, a=sample(6, dtype), s=s, native=None, ulps=2 if dtype[0] == "c" else 0)


def test_dtype_argument():
    for name, given, wanted in itertools.product(["add", "divide", "less", "logical_and", "ldexp"], DTYPES, DTYPES):
        a = sample(7, given)
        agree(f"np.{name}(a, 2, dtype=t)", a=a, t=wanted, ulps=4 * (wanted[0] == "c"), native=None)
    for name, given, wanted in itertools.product(["absolute", "sqrt", "isnan", "bitwise_count"], DTYPES, DTYPES):
        agree(f"np.{name}(a, dtype=t)", a=sample(7, given), t=wanted, ulps=4, native=None)
    works("np.add(a, a, dtype='f4'), np.sqrt(a, dtype=float), np.less(a, 1, dtype=bool)", a=sample(7, "i2"))


@pytest.mark.parametrize("size", [6, LARGE])
@pytest.mark.parametrize(
    "source",
    [
        "np.add(a, b, out=c) is c",
        "np.add(a, b, c) is c",
        "np.add(a, b, out=(c,)) is c",
        "np.add(a, b, out=None)",
        "np.add(1, 2, out=c) is c",
        "np.add(a[1:], a[:-1], out=a[1:])",
        "np.less(a, b, out=c)",
        "np.sqrt(abs(a), out=c[::-1])",
        "np.divmod(a, b, out=(a, b))",
        "np.divmod(a, b, None, c)",
        "np.modf(a, c)",
        "numpy.multiply(a, b, out=c) is c",
        "np.clip(a, -1, b, out=c) is c",
        "o = numpy.zeros(len(a)); np.add(a, b, out=o) is o, o.tolist()",
        "o = numpy.ones(len(a)); o += a; type(o) is numpy.ndarray, o.tolist()",
    ],
)
def test_out(source, size):
    works(source, a=sample(size), b=sample(size, seed=1), c=sample(size, "f4"))


@pytest.mark.parametrize(
    "source",
    [
        "a.T + 1",
        "a.T + b.T",
        "a.transpose(1, 0, 2) * b.transpose(1, 0, 2)",
        "a.transpose(2, 0, 1) + b.transpose(2, 0, 1).copy()",
        "a[::-1, :, ::2] - 1",
        "a.T + a.T[0]",
        "a.T[:, :1] + a.T[:1]",
        "np.where(a.T > 0, a.T, 0)",
        "np.sqrt(a.swapaxes(0, 1))",
        "a.T.astype('f4')",
        "np.clip(a.T, 0, 1)",
    ],
)
def test_results_keep_memory_order(source):
    works(source, a=sample((3, 4, 5)), b=sample((3, 4, 5), seed=1))


def test_where_and_clip():
    for left, right in itertools.product(DTYPES, DTYPES):
        a, b = sample(9, left), sample(9, right, seed=1)
        works("np.where(a, b, a), np.where(a, b, 1), np.where(a, 0.5, 2), np.where(True, a, b)", a=a, b=b)
        real = "c" not in left + right
        works("np.clip(a, 1, b), a.clip(b, 3), a.clip(max=b), np.clip(a, 1.5, None)", a=a, b=b, native=real)
    works("np.where(True, 1, 2.5)")
    works("np.clip(a, 3, 1), np.clip(a, np.nan, 1), np.clip(a, 0, np.nan)", a=numpy.array([0, 2, numpy.nan, 4]))
    agree("np.clip(a, -5, 300)", a=sample(9, "u1"), native=None)


@pytest.mark.skipif(numpy.lib.NumpyVersion(numpy.__version__) < "2.4.0", reason="NumPy has changed which zero it gives")
def test_clip_at_zero_has_numpys_sign():
    works("np.signbit(np.clip(a, 0, 1)), np.signbit(np.clip(a, a * 0 + 0, 1))", a=numpy.array([0.0, -0.0] * 4))


def test_other_kinds_of_operand():
    a = sample(4)
    works("a + [1, 2, 3, 4], (1, 2, 3, 4) * a, np.add([1], [[2], [3]])", a=a)
    works("numpy.arange(4) + a, a - numpy.arange(8.0)[::-2], a * numpy.array(2)", a=a)
    works("numpy.float32(2) * a, numpy.float64(0) < a, numpy.sqrt(abs(a)), numpy.where(a > 0, a, 0)", a=a)
    works("np.array(2.0) * 3, np.sqrt(np.array(4)), -np.array(1, 'i1')", a=a)
    works("a == None", a=a, native=False)
    fails("a + 'text'", TypeError, a=a)
    fails("a + None", TypeError, a=a)
    fails("pow(a, 2, 3)", TypeError, a=a)
    fails("np.add(a)", TypeError, a=a)
    fails("np.add(a, a, a, out=a)", TypeError, a=a)
    fails("np.add(a, a, out=[0] * 4)", TypeError, a=a)


def test_scalars_alone_go_to_numpy():
    works("np.sqrt(2.0), np.add(1, np.float32(2)), np.maximum(1, 2, dtype='i1'), np.divmod(7, 2), np.sum(3)")


def test_an_operand_that_refuses_ufuncs_gets_its_turn():
    class Refuses:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    assert np.ones(3) + Refuses() == "reflected"


def test_ufuncs_look_like_numpys():
    assert isinstance(np.add, np.ufunc)
    assert (np.add.nin, np.add.__name__, repr(np.add), np.add.__doc__) == (2, "add", repr(numpy.add), numpy.add.__doc__)
    assert np.abs is np.absolute
    assert {np.add: 1}[numpy.add] == 1
    with fallbacks(0):
        assert is_ours(np.add.outer(np.ones(2), np.ones(3)))


@pytest.mark.parametrize("number", ["True", "1", "3000", "70000", "1.5"])
def test_ldexp_of_a_python_number(number):
    for dtype in ("i1", "i4", "i8"):
        works(f"np.ldexp({number}, a), np.ldexp({number}, a[0, ...])", a=sample(9, dtype))
