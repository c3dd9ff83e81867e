"""`.npy` files on a group of MPI ranks. Rank 0 deals with the header, and each rank with its own bytes.

Both functions return `NotImplemented` for what they leave to NumPy, which includes saying what is wrong with a header.
"""

import contextlib
import math
import os
import shutil
import stat
from typing import Any

import numpy
from numpy.lib import format as npy

from ._functions import stand_in
from ._native import mpi_read, mpi_write, ndarray

_ascontiguousarray, _empty = stand_in(numpy.ascontiguousarray), stand_in(numpy.empty)
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def save(name: str, array: Any) -> Any:
    path = os.path.realpath(name if name.endswith(".npy") else name + ".npy")
    folder = os.path.dirname(path)
    # A pipe or a read-only file must not be replaced.
    is_replaceable = not os.path.exists(path) or (os.path.isfile(path) and os.access(path, os.W_OK))
    if not is_replaceable or not os.access(folder, os.W_OK) or not os.path.isdir(folder):
        return NotImplemented
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    header = {"descr": npy.dtype_to_descr(array.dtype), "fortran_order": is_fortran, "shape": array.shape}
    draft = os.path.join(folder, f".ndfuse-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            npy.write_array_header_1_0(file, header)
            file.flush()
            if array.size:
                mpi_write(array if is_fortran else _ascontiguousarray(array), draft, file.tell())
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise
    _sync_folder(folder)
    return None


def _sync_folder(folder: str) -> None:
    """Make the new name outlast a power cut, on the file systems that can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def load(name: str) -> Any:
    try:
        if not stat.S_ISREG(os.stat(name).st_mode):
            return NotImplemented
        with open(name, "rb") as file:
            shape, is_fortran, dtype = _HEADER_READERS[npy.read_magic(file)](file)
            start, found = file.tell(), os.fstat(file.fileno())
    except Exception:
        return NotImplemented
    if dtype.kind not in "biufc" or not dtype.isnative or min(shape, default=1) <= 0:
        return NotImplemented
    needed, present = math.prod(shape) * dtype.itemsize, found.st_size - start
    if present < needed:
        raise ValueError(f"{name!r} is cut short: shape {shape} of {dtype} needs {needed} bytes, and it has {present}")
    array = _empty(shape, dtype, "F" if is_fortran else "C")
    if type(array) is not ndarray:
        return NotImplemented
    mpi_read(array, os.path.realpath(name), start, (found.st_size, *divmod(found.st_mtime_ns, 10**9)))
    return array
