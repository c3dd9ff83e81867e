"""NumPy's interface on a runtime that fuses array operations into a few loops.

    import ndfuse as np

Every name of `numpy` is here. What ndfuse does not compute itself, NumPy computes on the same memory. The only
additions are `flush`, `stats`, `use`, `devices` and `array_api`.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from . import _blas, _entry_points, _forking, _kinship, _namespace, _ndarray, _pickling
from ._native import devices as devices
from ._native import flush as flush
from ._native import stats as stats
from ._native import use as use

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403

_blas.shorten_polling()
_kinship.install()
_ndarray.complete_class()
_namespace.install(_sys.modules[__name__])
_pickling.install()
_forking.install()
_entry_points.install()
_importlib.import_module("._composed", __name__)
