"""Sorting, searching, Fourier transforms and linear algebra."""

from . import covariance, fourier, linear, order, ranks, searches, windows

__all__ = ["covariance", "fourier", "linear", "order", "ranks", "searches", "windows"]
