"""Sorting, Fourier transforms and linear algebra."""
