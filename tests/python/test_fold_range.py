"""Sums and products whose partial results may leave the range of their type give what NumPy's order gives."""

import warnings

import numpy
import pytest

import ndfuse as np
from support import sample

pytestmark = pytest.mark.skipif("np.stats()['device'] != 'cpu'", reason="other devices keep an order of their own")


def outcome(module, source, state, arrays):
    names = {"np": module} | {name: module.array(array) for name, array in arrays.items()}
    *statements, expression = source.split("; ")
    with warnings.catch_warnings(record=True) as caught, numpy.errstate(all=state, under="ignore"):
        warnings.simplefilter("always")
        exec("\n".join(statements), names)
        result = numpy.array(eval(expression, names))
        np.flush()
    return result, {str(warning.message).partition(" encountered")[0] for warning in caught}


def check(source, **arrays):
    for state in ("warn", "ignore"):
        (got, ours), (want, theirs) = (outcome(module, source, state, arrays) for module in (np, numpy))
        for part in (numpy.real, numpy.imag):
            numpy.testing.assert_allclose(part(got), part(want), 1e-3, err_msg=source, strict=True)
        assert ours == theirs, source


@pytest.mark.parametrize("size", [3000, 5000, 300_000])
@pytest.mark.parametrize("dtype", "fdD")
def test_products(size, dtype):
    rising = numpy.arange(size).astype(dtype)
    tiny_then_huge = numpy.repeat([1e-3, 1e3], size // 2).astype(dtype)
    for a in (rising, tiny_then_huge, *([] if dtype == "D" else [rising[::-1], tiny_then_huge[::-1]])):
        for call in ("a.prod()", "np.prod(a * 1)", "np.nanprod(a)", "a.cumprod()", "a.reshape(-1, 2).prod(0)"):
            check(call, a=a)
        check("a.reshape(2, -1)[:, 1:].prod(), a.reshape(-1, 100)[:, :50].prod()", a=a)
    check("a[1:].prod(initial=0)", a=rising)
    check("np.prod(np.arange(len(a), dtype=a.dtype))", a=rising)


@pytest.mark.parametrize("dtype", "fd")
def test_a_product_has_numpys_bits(dtype):
    a = 1 + sample((40, 50, 60), dtype) / 1000
    for call in (
        "a.prod()",
        "a.prod((0, 1))",
        "a.T.prod()",
        "(a[:, :, :3] * 1).prod((0, 2))",
        "a[::2, ::3, :2].prod()",
    ):
        assert (numpy.array(eval(call, {"a": np.array(a)})) == eval(call, {"a": a})).all(), call


def huge(dtype):
    return numpy.finfo(dtype).max * 0.6


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("size", [3000, 6000, 300_000])
def test_sums_that_overflow_only_in_another_order(dtype, size):
    rng, count = numpy.random.default_rng(size), 0
    for _ in range(12):
        # The sum overflows if the middle two meet first.
        a = numpy.zeros(size, dtype)
        a[numpy.sort(rng.choice(size, 4, replace=False))] = huge(dtype) * numpy.array([-1, 1, 1, -1])
        calls = [
            "a.sum()",
            "a.mean()",
            "(a * 1).sum()",
            "np.nansum(a)",
            "a *= 1; a.sum()",
            "a.reshape(-1, 1, 1).sum(0)",
        ]
        calls += ["np.stack([a, -a, 0 * a], 1).sum(0)", "b = np.stack([a, a]) * 1; b / (b.sum(1, keepdims=True) + 2)"]
        with numpy.errstate(all="ignore"):
            is_finite = numpy.isfinite(a.sum())
        count += is_finite
        for call in calls if is_finite else []:
            check(call, a=a)
    assert count >= 3


@pytest.mark.parametrize("dtype", "efdD")
def test_sums_that_overflow_in_numpys_order_too(dtype):
    signs = numpy.repeat([1, -1], 50_000)
    for a in (numpy.full(100_000, huge(dtype), dtype), (signs * huge(dtype)).astype(dtype)):
        check("a.reshape(4, -1).sum(1)", a=a)
        if dtype in "dD":
            check("a.sum()", a=a)
            check("a.reshape(-1, 4).sum(0)", a=a)


def test_short_rows_are_added_in_pairs():
    row = huge("d") * numpy.array([1, 0, 1, -1, 0, 0, 0, 0, 0, 0])
    check("(a * b[:, None]).sum(1)", a=row, b=numpy.ones(5000))
