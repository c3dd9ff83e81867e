"""Sorting, searching, Fourier transforms and linear algebra."""

from . import covariance, fitting, fourier, linear, order, ranks, searches, windows

__all__ = ["covariance", "fitting", "fourier", "linear", "order", "ranks", "searches", "windows"]
