"""The current device's memory: what arrays hold, and freed blocks that wait to be reused.

Blocks that have lain idle for about two seconds are given back. On a GPU the figures and the limit are of its own
memory, not of copies on the host.
"""

from . import _native

__all__ = ["free_all_blocks", "get_limit", "set_limit", "total_bytes", "used_bytes"]


def used_bytes() -> int:
    """Return the bytes that arrays hold. An array that has not been computed yet holds none."""
    return _native.pool_figures()[0]


def total_bytes() -> int:
    """Return the bytes that arrays hold, and the idle ones."""
    return _native.pool_figures()[1]


def free_all_blocks() -> None:
    """Give the idle blocks back now."""
    _native.free_idle_memory()


def get_limit() -> int | None:
    """Return the most that `total_bytes` may grow to, or `None`. It starts as the setting `memory_limit`."""
    return _native.pool_figures()[2]


def set_limit(size: float | str | None) -> None:
    """Limit this device alone to a number of bytes, or a size such as `"4GiB"`. `None` or 0 lifts the limit.

    An array that would pass it raises `MemoryError` when it is computed. Arrays that exist already are kept.
    """
    _native.set_pool_limit(size)
