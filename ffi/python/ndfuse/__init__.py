"""NumPy's interface on a runtime that fuses array operations into a few loops.

    import ndfuse as np

Every name of `numpy` is here. What ndfuse does not compute itself, NumPy computes on the same memory. ndfuse adds:

- `install`, to run the modules that import `numpy` on ndfuse, and `compile_loops`, for one function's loops;
- `use`, `devices`, `configure`, `pool` and `flush`, to steer it;
- `stats`, `profile` and `explain`, to see inside;
- `elementwise`, `ElementwiseKernel`, `ReductionKernel` and `RawKernel`, for your own kernels;
- `interop` and `open_shared`, to share memory; `dist`, for MPI programs; and `array_api`.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from . import _compat, _crossings, _mpi, _ndarray, _tracing
from ._compat import namespace as _namespace
from ._native import devices as devices
from ._native import flush as flush
from ._native import stats as stats
from ._native import use as use

if _typing.TYPE_CHECKING:
    from numpy import __version__ as __version__
    from numpy import char as char
    from numpy import ctypeslib as ctypeslib
    from numpy import dtypes as dtypes
    from numpy import emath as emath
    from numpy import lib as lib
    from numpy import rec as rec
    from numpy import strings as strings

    from . import array_api as array_api
    from . import dist as dist
    from . import exceptions as exceptions
    from . import fft as fft
    from . import interop as interop
    from . import linalg as linalg
    from . import ma as ma
    from . import polynomial as polynomial
    from . import pool as pool
    from . import random as random
    from . import testing as testing
    from . import typing as typing
    from ._config import configure as configure
    from ._crossings.decorator import compile_loops as compile_loops
    from ._kernels import ElementwiseKernel as ElementwiseKernel
    from ._kernels import RawKernel as RawKernel
    from ._kernels import ReductionKernel as ReductionKernel
    from ._kernels import elementwise as elementwise
    from ._numpy_names import *  # noqa: F403
    from ._profile import explain as explain
    from ._profile import profile as profile
    from ._runner import install as install
    from ._sharing import open_shared as open_shared

# What ndfuse adds to NumPy's names is loaded when it is first used.
_LAZY = {
    "array_api": "array_api",
    "dist": "dist",
    "interop": "interop",
    "pool": "pool",
    "__array_namespace_info__": "_array_api:Info",
    "compile_loops": "_crossings.decorator:compile_loops",
    "configure": "_config:configure",
    "profile": "_profile:profile",
    "explain": "_profile:explain",
    "ElementwiseKernel": "_kernels:ElementwiseKernel",
    "ReductionKernel": "_kernels:ReductionKernel",
    "RawKernel": "_kernels:RawKernel",
    "elementwise": "_kernels:elementwise",
    "install": "_runner:install",
    "open_shared": "_sharing:open_shared",
}

_ndarray.complete_class()
_namespace.install(_sys.modules[__name__], _LAZY)
_compat.install()
_importlib.import_module("._composed", __name__)
_tracing.claim_file()
_mpi.install()
_crossings.install()


def load_ipython_extension(shell: _typing.Any, /) -> None:
    """`%load_ext ndfuse`: run the later cells as `python -m ndfuse` runs a script."""
    from . import _runner
    from ._crossings import notebook

    _runner.install()
    notebook.follow_cells(shell)
