"""Threads for library routines that let go of the interpreter's lock."""

from typing import Any


def helper_threads(count: int) -> Any:
    """Return an executor. It, or its `submit`, raises `RuntimeError` if Python can start no thread, as at its exit."""
    # It imports `logging`, which few programs need.
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, "ndfuse-helper")
