"""Covariance and correlation of real samples: one pass for the means, one for the deviations, and a product."""

from typing import Any

import numpy

from ..._native import ndarray
from ..common import concatenate, sqrt
from .routing import Array, extends

# From this many samples in all, the passes gain more than Python's share of them costs.
_MANY = 1 << 15


def _is_samples(array: Any) -> bool:
    return type(array) is ndarray and array.ndim in (1, 2) and array.size > 0 and array.dtype.kind != "c"


def _is_large(m: Array, *rest: Any, **keywords: Any) -> bool:
    return bool(m.size >= _MANY)


def _covariance(m: Any, y: Any, rowvar: Any, ddof: int) -> Array:
    """Return the matrix for two or more variables, each of which is a row unless `rowvar` is false."""
    given = [m] if y is None else [m, y]
    if not all(map(_is_samples, given)) or type(rowvar) not in (bool, int):
        return NotImplemented
    # NumPy takes a second argument of one row as one variable, whatever `rowvar` says.
    if not rowvar and y is not None and y.ndim == 2 and len(y) == 1:
        return NotImplemented
    tables = [each[None] if each.ndim == 1 else each if rowvar else each.T for each in given]
    count = tables[0].shape[1]
    if tables[-1].shape[1] != count or count <= ddof or sum(map(len, tables)) < 2:
        return NotImplemented
    tables = [table.astype(float, copy=False) for table in tables]
    samples = tables[0] if y is None else concatenate(tables)
    deviations = samples - samples.mean(1, keepdims=True)
    return (deviations @ deviations.T) * (1 / (count - ddof))


@extends(numpy.cov, _MANY, _is_large)
def cov(
    m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None, *rest: Any, **other: Any
) -> Any:
    if rest or other or type(bias) is not bool or not (ddof is None or type(ddof) is int):
        return NotImplemented
    return _covariance(m, y, rowvar, int(not bias) if ddof is None else ddof)


@extends(numpy.corrcoef, _MANY, _is_large)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True, *rest: Any, **other: Any) -> Array:
    covariance = NotImplemented if rest or other else _covariance(x, y, rowvar, 1)
    if covariance is NotImplemented:
        return covariance
    spread = sqrt(covariance.diagonal())
    return (covariance / spread[:, None] / spread).clip(-1, 1)
