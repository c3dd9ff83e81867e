"""NumPy's OpenBLAS: its routines for large products, how long its threads poll, and how many there are."""

import contextlib
import ctypes
import importlib
import os
import sys
from typing import Any

import numpy

from .._native import use_blas
from .hooks import intercepted

# After a call, its idle threads poll for this power of two in cycles. By default that is about a tenth of a second,
# which slows the kernels that follow. A third of a millisecond still keeps them awake between calls in a loop.
_VARIABLE, _POLLING = "OPENBLAS_THREAD_TIMEOUT", "20"
# OpenBLAS takes its number of threads from the first of these that is set.
_COUNTS = ("OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS")
# The function that sets it, in NumPy's wheels and in other builds.
_SETTERS = ("scipy_openblas_set_num_threads64_", "openblas_set_num_threads")


def _library() -> ctypes.CDLL:
    return ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)


def lend_routines() -> None:
    """Have `cpu` multiply with the OpenBLAS of NumPy's wheels. Other builds may be slow, or take other integers."""

    def address(name: str) -> int:
        return ctypes.cast(getattr(library, f"scipy_{name}64_"), ctypes.c_void_p).value or 0

    with contextlib.suppress(AttributeError, OSError):
        library = _library()
        gemm, syrk = ([address(f"{letter}{routine}_") for letter in "sdcz"] for routine in ("gemm", "syrk"))
        use_blas(gemm, syrk, address("openblas_get_num_threads"), address("openblas_set_num_threads"))


def follow_variables() -> None:
    """A script sets `OMP_NUM_THREADS` before it imports NumPy, which the runner has loaded already."""

    def before_putenv(name: Any = None, value: Any = None, /, *_: Any) -> Any:
        if isinstance(name, bytes) and name.decode(errors="replace") in _COUNTS:
            given = {**os.environ, name.decode(): value}
            is_early = not any(one is numpy for one in list(vars(sys.modules["__main__"]).values()))
            for setter in _SETTERS if is_early else ():
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    count = int(next(given[one] for one in _COUNTS if one in given))
                    getattr(_library(), setter)(min(count, os.cpu_count() or 1))
        return NotImplemented

    os.putenv = intercepted(os.putenv, before_putenv)


def shorten_polling() -> None:
    if _VARIABLE in os.environ:
        return
    # Libraries that load later, such as SciPy's own OpenBLAS, read this too. `os.environ` stays as the program's was.
    os.putenv(_VARIABLE, _POLLING)
    if len(sys._current_frames()) > 1:
        return
    # The threads read it when they start. With no other thread in a call, they can be ended as they are for a fork.
    with contextlib.suppress(AttributeError, OSError):
        library = _library()
        library.openblas_read_env()
        library.blas_thread_shutdown_()
