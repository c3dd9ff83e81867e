"""NumPy's functions that are native because they are written in terms of ones that are."""

from . import exchange, indexing, methods, shapes

__all__ = ["exchange", "indexing", "methods", "shapes"]
