"""Functions that split, summarise and make grids. Those that Rust and C have too are in `core/src/ops`."""

from . import elementwise, grids, norms, products, statistics, totals, views

__all__ = ["elementwise", "grids", "norms", "products", "statistics", "totals", "views"]
