"""Differences, derivatives, integrals and running totals."""

from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import beside, ndarray
from .._registry import composes
from ..common import ABSENT, along, axes_of, axis_of, composes_if_present, concatenate, empty_like, is_real, part

_broadcast_to = stand_in(numpy.broadcast_to)
_full_like = stand_in(numpy.full_like)


@composes(numpy.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = ABSENT, append: Any = ABSENT) -> Any:
    if type(a) is not ndarray or type(n) is not int or n < 1 or (axis := axis_of(axis, a.ndim)) is None:
        return NotImplemented
    if prepend is not ABSENT or append is not ABSENT:
        pieces = [beside(a, piece) for piece in (prepend, a, append) if piece is not ABSENT]
        if any(piece is None for piece in pieces):
            return NotImplemented
        layer = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        a = concatenate([piece if piece.ndim else _broadcast_to(piece, layer) for piece in pieces], axis)
    is_boolean = a.dtype.kind == "b"
    for _ in range(n):
        later, earlier = (part(a, axis, 1, None), part(a, axis, None, -1)) if axis else (a[1:], a[:-1])
        a = later != earlier if is_boolean else later - earlier
    return a


def _spacing(f: Any, given: Any, axis: int) -> Any:
    """Return the distance between samples, as a number if it is constant. `None` if the argument is unusual."""
    if is_real(given):
        return given or None
    places = beside(f, given)
    if places is None or places.shape != (f.shape[axis],) or places.dtype.kind not in "iuf":
        return None
    gaps = diff(places if places.dtype.kind == "f" else places.astype(float))
    return gaps[0] if (gaps == gaps[0]).all() else gaps


def _three_points(f: Any, axis: int, start: int, count: int, weights: tuple[Any, Any, Any]) -> Any:
    """Return `count` weighted sums of three neighbours, of which the first begins at `start`."""
    first, second, third = [weight * part(f, axis, at, at + count) for at, weight in enumerate(weights, start)]
    return first + second + third


def _end_weights(gaps: Any) -> tuple[tuple[Any, Any, Any], tuple[Any, Any, Any]]:
    """Return the weights of the one-sided second-order derivatives at the two ends."""
    if type(gaps) is not ndarray:
        return (-1.5 / gaps, 2.0 / gaps, -0.5 / gaps), (0.5 / gaps, -2.0 / gaps, 1.5 / gaps)

    def from_end(near: Any, far: Any) -> tuple[Any, Any, Any]:
        both = near + far
        return -(2.0 * near + far) / (near * both), both / (near * far), -near / (far * both)

    own, next_in, farthest = from_end(gaps[-1], gaps[-2])
    return from_end(gaps[0], gaps[1]), (-farthest, -next_in, -own)


def _derivative(f: Any, axis: int, gaps: Any, edge_order: int) -> Any:
    slope, extent, is_even = empty_like(f), f.shape[axis], type(gaps) is not ndarray
    # The ends come first: they are small, so they run at once, and would take the middle with them.
    if edge_order == 1:
        first, last = (gaps, gaps) if is_even else (gaps[0], gaps[-1])
        part(slope, axis, 0, 1)[...] = (part(f, axis, 1, 2) - part(f, axis, 0, 1)) / first
        part(slope, axis, -1, None)[...] = (part(f, axis, -1, None) - part(f, axis, -2, -1)) / last
    else:
        first, last = _end_weights(gaps)
        part(slope, axis, 0, 1)[...] = _three_points(f, axis, 0, 1, first)
        part(slope, axis, -1, None)[...] = _three_points(f, axis, extent - 3, 1, last)
    if is_even:
        part(slope, axis, 1, -1)[...] = (part(f, axis, 2, None) - part(f, axis, None, -2)) / (2.0 * gaps)
    else:
        behind, ahead = along(gaps[:-1], axis, f.ndim), along(gaps[1:], axis, f.ndim)
        both = behind + ahead
        weights = -ahead / (behind * both), (ahead - behind) / (behind * ahead), behind / (ahead * both)
        part(slope, axis, 1, -1)[...] = _three_points(f, axis, 0, extent - 2, weights)
    return slope


@composes(numpy.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    if type(f) is not ndarray or f.dtype.kind == "b" or type(edge_order) is not int or edge_order not in (1, 2):
        return NotImplemented
    axes = axes_of(axis, f.ndim)
    if not axes or any(f.shape[axis] <= edge_order for axis in axes):
        return NotImplemented
    if not varargs or (len(varargs) == 1 and is_real(varargs[0])):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        return NotImplemented
    spacings = {axis: _spacing(f, given, axis) for axis, given in zip(axes, varargs, strict=True)}
    if any(gaps is None for gaps in spacings.values()):
        return NotImplemented
    f = f if f.dtype.kind in "fc" else f.astype(float)
    slopes = tuple([_derivative(f, axis, gaps, edge_order) for axis, gaps in spacings.items()])
    return slopes if len(slopes) > 1 else slopes[0]


@composes(numpy.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    if type(y) is not ndarray or (axis := axis_of(axis, y.ndim)) is None or y.shape[axis] < 2:
        return NotImplemented
    if x is not None:
        x = beside(y, x)
        if x is None or x.shape not in (y.shape, (y.shape[axis],)):
            return NotImplemented
        dx = along(diff(x), axis, y.ndim) if x.ndim == 1 else diff(x, 1, axis)
    elif not is_real(dx):
        return NotImplemented
    return (dx * (part(y, axis, 1, None) + part(y, axis, None, -1)) / 2.0).sum(axis)


def _cumulative(method: Any, identity: int, x: Any, axis: Any, dtype: Any, out: Any, include_initial: Any) -> Any:
    if type(x) is not ndarray or out is not None:
        return NotImplemented
    if (axis := axis_of(0 if axis is None and x.ndim == 1 else axis, x.ndim)) is None:
        return NotImplemented
    totals = method(x, axis, dtype)
    if not include_initial:
        return totals
    initial = _full_like(totals, identity, shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return concatenate((initial, totals), axis)


@composes_if_present("cumulative_sum")
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(ndarray.cumsum, 0, x, axis, dtype, out, include_initial)


@composes_if_present("cumulative_prod")
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(ndarray.cumprod, 1, x, axis, dtype, out, include_initial)
