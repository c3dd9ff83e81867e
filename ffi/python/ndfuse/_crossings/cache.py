"""Compiled code on disk, since rewriting a module takes several times as long as compiling it.

An entry belongs to one source file. It holds what the code was made from, and serves only while that is the same.
"""

import contextlib
import functools
import importlib.util
import marshal
import os
import sys
from types import CodeType
from typing import Any

from .._native import cache_folder

# A smaller file is rewritten in a few milliseconds.
_LEAST_BYTES = 1000
# Past this many files, the older half is removed.
_MOST_FILES = 4000


@functools.cache
def _version() -> bytes:
    names = "rewrite.py", "expressions.py", "hooks.py", "operators.py"
    sources = (os.stat(os.path.join(os.path.dirname(__file__), name)) for name in names)
    facts = [(one.st_mtime_ns, one.st_size) for one in sources], sys.flags.optimize, sys._xoptions
    return importlib.util.MAGIC_NUMBER + ascii(facts).encode()


class Entry:
    """The place of the code that is made from a file's source, or from its code. A failure to use it only misses."""

    def __init__(self, file: str, made_from: bytes | CodeType) -> None:
        self._key, self._path = (file, made_from), ""
        with contextlib.suppress(OSError, ValueError):
            if os.path.getsize(file) >= _LEAST_BYTES and (folder := cache_folder()):
                name = importlib.util.source_hash(_version() + os.fsencode(os.path.abspath(file))).hex()
                self._path = os.path.join(folder, "programs", f"{name}.{type(made_from).__name__}")

    def read(self) -> CodeType | None:
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            digest, contents = file.read(8), file.read()
            if digest == importlib.util.source_hash(contents):
                pair: tuple[Any, CodeType] = marshal.loads(contents)
                return pair[1] if pair[0] == self._key else None
        return None

    def write(self, code: CodeType) -> None:
        if not self._path:
            return
        folder, contents = os.path.dirname(self._path), marshal.dumps((self._key, code))
        with contextlib.suppress(OSError):
            os.makedirs(folder, 0o700, exist_ok=True)
            # A reader that meets a half-written file finds that its digest is wrong.
            with open(self._path, "wb") as file:
                file.write(importlib.util.source_hash(contents) + contents)
            if len(entries := list(os.scandir(folder))) > _MOST_FILES:
                for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: _MOST_FILES // 2]:
                    os.remove(entry.path)
