"""Sorting, Fourier transforms and linear algebra."""

from . import fourier, linear, order, ranks, windows

__all__ = ["fourier", "linear", "order", "ranks", "windows"]
