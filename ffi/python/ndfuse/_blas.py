"""Keeps the threads of NumPy's OpenBLAS off the processors while ndfuse's need them."""

import contextlib
import ctypes
import importlib
import os
import sys

# After a call, its idle threads poll for this power of two in cycles. By default that is about a tenth of a second,
# which slows the kernels that follow. A third of a millisecond still keeps them awake between calls in a loop.
_VARIABLE, _POLLING = "OPENBLAS_THREAD_TIMEOUT", "20"


def shorten_polling() -> None:
    if _VARIABLE in os.environ:
        return
    # Libraries that load later, such as SciPy's own OpenBLAS, read this too. `os.environ` stays as the program's was.
    os.putenv(_VARIABLE, _POLLING)
    if len(sys._current_frames()) > 1:
        return
    # The threads read it when they start. With no other thread in a call, they can be ended as they are for a fork.
    with contextlib.suppress(AttributeError, OSError):
        library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
        library.openblas_read_env()
        library.blas_thread_shutdown_()
