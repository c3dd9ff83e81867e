"""The histograms that have no native form, such as those with named bins."""

from typing import Any

import numpy

from ..methods.routing import extends


@extends(numpy.histogram)
def histogram(*_: Any, **__: Any) -> Any:
    """Leave the call to NumPy. On `cpu` that moves no data, so it counts as a library call and not as a fallback."""
    return NotImplemented
