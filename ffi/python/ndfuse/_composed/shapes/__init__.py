"""Functions that build, join, rearrange, contract and summarise arrays."""

from . import calculus, einsum, elementwise, grids, norms, padding, products, statistics, views

__all__ = ["calculus", "einsum", "elementwise", "grids", "norms", "padding", "products", "statistics", "views"]
