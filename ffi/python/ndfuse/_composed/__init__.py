"""NumPy's functions that are native because they are written in terms of ones that are."""

from . import indexing, methods, shapes

__all__ = ["indexing", "methods", "shapes"]
