"""Rewritten modules on disk, since rewriting one takes ten times as long as compiling it.

There is one file for each source file. It holds the code that Python compiled, and serves only while that is the same.
"""

import contextlib
import functools
import importlib.util
import marshal
import os
from types import CodeType

from .._native import cache_folder

# A smaller file is rewritten in a few milliseconds.
_LEAST_BYTES = 1000
# Past this many files, the older half is removed.
_MOST_FILES = 4000


@functools.cache
def _version() -> bytes:
    sources = (os.stat(os.path.join(os.path.dirname(__file__), name)) for name in ("rewrite.py", "expressions.py"))
    return importlib.util.MAGIC_NUMBER + repr([(one.st_mtime_ns, one.st_size) for one in sources]).encode()


class Entry:
    """The place of one module's rewritten code. A cache that cannot be read or written only misses."""

    def __init__(self, original: CodeType) -> None:
        self._original, self._path, file = original, "", original.co_filename
        with contextlib.suppress(OSError, ValueError):
            if os.path.getsize(file) >= _LEAST_BYTES and (folder := cache_folder()):
                name = importlib.util.source_hash(_version() + os.fsencode(os.path.abspath(file))).hex()
                self._path = os.path.join(folder, "programs", name)

    def read(self) -> CodeType | None:
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            digest, contents = file.read(8), file.read()
            if digest == importlib.util.source_hash(contents):
                pair: tuple[CodeType, CodeType] = marshal.loads(contents)
                if pair[0] == self._original and pair[0].co_filename == self._original.co_filename:
                    return pair[1]
        return None

    def write(self, code: CodeType) -> None:
        if not self._path:
            return
        folder, contents = os.path.dirname(self._path), marshal.dumps((self._original, code))
        with contextlib.suppress(OSError):
            os.makedirs(folder, 0o700, exist_ok=True)
            # A reader that meets a half-written file finds that its digest is wrong.
            with open(self._path, "wb") as file:
                file.write(importlib.util.source_hash(contents) + contents)
            if len(entries := list(os.scandir(folder))) > _MOST_FILES:
                for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: _MOST_FILES // 2]:
                    os.remove(entry.path)
