"""Functions that build, join, rearrange, contract and summarise arrays."""

from . import calculus, elementwise, grids, norms, products, statistics, views

__all__ = ["calculus", "elementwise", "grids", "norms", "products", "statistics", "views"]
