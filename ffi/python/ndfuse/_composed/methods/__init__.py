"""Sorting, Fourier transforms and linear algebra."""

from . import fourier, linear, order

__all__ = ["fourier", "linear", "order"]
