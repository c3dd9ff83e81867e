"""Histograms. NumPy works out the edges from the two extremes, and the data never leave their device.

On `cpu` NumPy's own routine is the faster.
"""

import builtins
from collections.abc import Callable
from typing import Any

import numpy

from ..._functions import stand_in
from ..._native import ndarray
from ..methods.routing import extends

# A function from values to their bins, which are one past the last for those outside them all; and the edges.
_Binning = tuple[Callable[[Any], Any], Any]

_asarray = stand_in(numpy.asarray)
_bincount = stand_in(numpy.bincount)
_minimum = stand_in(numpy.minimum)
_searchsorted = stand_in(numpy.searchsorted)
_where = stand_in(numpy.where)
# Bins must be this many representable numbers wide for arithmetic to place a value within one of its own.
_NARROWEST_BIN = 32
# Values are placed this many at a time, since each needs some 32 bytes meanwhile.
_BLOCK = 1 << 21


@extends(numpy.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if type(a) is not ndarray or a.size == 0 or a.dtype.kind not in "iuf" or a.dtype == numpy.float16:
        return NotImplemented
    if weights is not None and not (type(weights) is ndarray and weights.shape == a.shape and weights.dtype == float):
        return NotImplemented
    a = a.reshape(-1)
    if type(bins) is int or isinstance(bins, numpy.integer):
        placed = _place_evenly(a, int(bins), range)
    else:
        # With given edges NumPy subtracts running totals of the weights, which rounds in a way of its own.
        placed = _place_by_search(a, bins) if weights is None else None
    if placed is None:
        return NotImplemented
    place, edges = placed
    weights = None if weights is None else weights.reshape(-1)
    # A block would lie on one rank, and leave the others idle.
    length = a.size if a.device.startswith("mpi:") else max(_BLOCK, len(edges))
    counts: Any = 0
    for block in (slice(start, start + length) for start in builtins.range(0, a.size, length)):
        counts = counts + _bincount(place(a[block]), None if weights is None else weights[block], len(edges))[:-1]
    if density:
        return counts / (edges[1:] - edges[:-1]).astype(float) / counts.sum(), edges
    return counts, edges


def _beside(a: Any, values: Any) -> Any:
    """Return a copy of NumPy's array on the device of ours."""
    return _asarray(values, copy=True, device=a.device)


def _place_evenly(a: Any, count: int, limits: Any) -> _Binning | None:
    if limits is None:
        known = numpy.array([a.min(), a.max()])
        low, high = known
    elif type(limits) in (tuple, list) and len(limits) == 2 and all(isinstance(x, (int, float)) for x in limits):
        known, (low, high) = numpy.empty(0, a.dtype), limits
    else:
        return None
    try:
        edges = numpy.histogram_bin_edges(known, count, limits)
    except (ValueError, TypeError):
        return None
    if low == high:
        low, high = low - 0.5, high + 0.5
    span = float(edges[-1]) - float(edges[0])
    precision = float(numpy.spacing(max(abs(edges[0]), abs(edges[-1]))))
    if not _NARROWEST_BIN * max(precision, 1e-30) * count < span < 1e30:
        return None
    # The last bin includes its upper edge.
    bounds = _beside(a, numpy.append(edges[:-1], edges.dtype.type(numpy.inf)))

    def place(values: Any) -> Any:
        inside = None if limits is None else (values >= low) & (values <= high)
        x = (values if inside is None else _where(inside, values, edges[0])).astype(edges.dtype, copy=False)
        guess = _minimum(((x - edges[0]) * (count / span)).astype(numpy.intp), count - 1)
        places = guess - (x < bounds[guess]) + (x >= bounds[1:][guess])
        return places if inside is None else _where(inside, places, count)

    return place, _beside(a, edges)


def _place_by_search(a: Any, bins: Any) -> _Binning | None:
    if type(bins) not in (ndarray, numpy.ndarray, list, tuple):
        return None
    edges = numpy.array(bins)
    if edges.ndim != 1 or len(edges) < 2 or edges.dtype.kind not in "iuf" or not (edges[:-1] <= edges[1:]).all():
        return None
    ours, count = bins if type(bins) is ndarray else _beside(a, edges), len(edges) - 1
    if type(ours) is not ndarray:
        return None

    def place(values: Any) -> Any:
        x = values.astype(numpy.result_type(a.dtype, edges.dtype), copy=False)
        places = _searchsorted(ours[:-1], x, side="right") - 1
        return _where((places >= 0) & (x <= edges[-1]), places, count)

    return place, ours
