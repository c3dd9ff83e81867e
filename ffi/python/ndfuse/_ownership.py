"""Whose code a file or a frame is: the program's, an installed library's, Python's or ndfuse's."""

import enum
import functools
import os
import sys
from types import FrameType

import numpy


class Owner(enum.Enum):
    PROGRAM = enum.auto()
    LIBRARY = enum.auto()
    PYTHON = enum.auto()
    NDFUSE = enum.auto()


_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_NUMPY = os.path.dirname(os.path.abspath(numpy.__file__))
_STANDARD_LIBRARY = os.path.dirname(os.path.abspath(os.__file__))

# Files and folders that are the program's wherever they lie.
claimed: list[str] = []


def claim(path: str) -> None:
    claimed.append(os.path.abspath(path))
    owner_of_file.cache_clear()


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


@functools.cache
def _installed_in(folder: str) -> frozenset[str]:
    """Return the top-level files and folders that an installer put here, as `pip install --target` does."""
    names: set[str] = set()
    try:
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info"):
                with open(os.path.join(folder, entry, "RECORD"), errors="replace") as record:
                    names.update(line.partition(",")[0].partition("/")[0] for line in record)
    except OSError:
        pass
    return frozenset(names)


def _is_installed(path: str) -> bool:
    if _INSTALL_FOLDERS.intersection(path.split(os.sep)) or _is_within(path, _NUMPY):
        return True
    folders = (os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    return any(
        _is_within(path, folder) and os.path.relpath(path, folder).partition(os.sep)[0] in _installed_in(folder)
        for folder in folders
    )


@functools.cache
def owner_of_file(name: str) -> Owner | None:
    """Return `None` for source that was compiled from a string."""
    if name.startswith("<"):
        return Owner.PYTHON if name.startswith("<frozen ") else Owner.PROGRAM if name == "<timeit-src>" else None
    path = os.path.abspath(name)
    if _is_within(path, _PACKAGE):
        return Owner.NDFUSE
    if any(_is_within(path, own) for own in claimed):
        return Owner.PROGRAM
    if _is_installed(path):
        return Owner.LIBRARY
    return Owner.PYTHON if _is_within(path, _STANDARD_LIBRARY) else Owner.PROGRAM


def is_library_file(name: str) -> bool:
    return owner_of_file(name) is Owner.LIBRARY


def owner_of(frame: FrameType | None) -> Owner:
    """Source from a string belongs to the module that it runs in, or else to whoever runs it."""
    while frame is not None:
        if owner := owner_of_file(frame.f_code.co_filename):
            return owner
        if frame.f_globals.get("__name__") == "__main__":
            return Owner.PROGRAM
        if isinstance(file := frame.f_globals.get("__file__"), str) and (owner := owner_of_file(file)):
            return owner
        frame = frame.f_back
    return Owner.PYTHON


def caller() -> FrameType | None:
    """Return the innermost frame outside ndfuse."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and owner_of_file(frame.f_code.co_filename) is Owner.NDFUSE:
        frame = frame.f_back
    return frame
