"""Functions that select, count and scatter."""

from . import _choose, _histogram, _moments

__all__ = ["_choose", "_histogram", "_moments"]
