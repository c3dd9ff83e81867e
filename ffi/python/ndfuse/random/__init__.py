"""NumPy's `random`, in which unseeded generators and `DevicePhilox` draw on the device."""

import sys as _sys
import typing as _typing

import numpy.random as _numpy_random

from .._compat import namespace as _namespace
from .._random import DevicePhilox as DevicePhilox

if _typing.TYPE_CHECKING:
    from ._numpy_names import *  # noqa: F403

_namespace.mirror(_sys.modules[__name__], _numpy_random)
