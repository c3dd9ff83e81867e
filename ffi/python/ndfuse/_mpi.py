"""Unchanged scripts on a group of MPI ranks."""

import os
from typing import Any

import numpy

from ._functions import stand_in
from ._native import compose, mpi_is_current, mpi_join, ndarray

_PATHS = (str, os.PathLike)


def save(file: Any, arr: Any, allow_pickle: Any = True, *others: Any, **more: Any) -> Any:
    if others or more or not (isinstance(file, _PATHS) and type(arr) is ndarray and arr.device.startswith("mpi:")):
        return NotImplemented
    from . import _mpi_files

    return _mpi_files.save(os.fsdecode(file), arr)


def load(file: Any, mmap_mode: Any = None, allow_pickle: Any = False, *others: Any, **more: Any) -> Any:
    if others or more or mmap_mode is not None or not (isinstance(file, (*_PATHS, bytes)) and mpi_is_current()):
        return NotImplemented
    from . import _mpi_files

    return _mpi_files.load(os.fsdecode(file))


def install() -> None:
    """Under `mpirun`, every rank but the first serves from here on."""
    compose(stand_in(numpy.save), save)
    compose(stand_in(numpy.load), load)
    mpi_join()
