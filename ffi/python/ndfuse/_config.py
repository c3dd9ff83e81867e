"""`ndfuse.configure`."""

from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

from . import _tracing
from ._compat import logs
from ._native import all_settings, change_settings

if TYPE_CHECKING:
    from collections.abc import Sequence

    _Path = str | PathLike[str]


class _Changes(TypedDict, total=False):
    device: str | None
    threads: int | Literal["auto"] | None
    fusion: bool | None
    machine_code: bool | Literal["auto", "off", "always"] | None
    eager_below: int | None
    memory_limit: float | str | None
    split_from: int | None
    log: Literal["off", "error", "warn", "info", "debug"] | None
    fallback: Literal["allow", "warn", "error"] | None
    clock_flush: bool | None
    compile_loops: bool | Literal["auto", "off", "always"] | None
    include: str | None
    cache_dir: "_Path | None"
    trace: "_Path | None"
    plugin_path: "_Path | Sequence[_Path] | None"
    nvidia_wheels: "_Path | Sequence[_Path] | None"


@overload
def configure() -> dict[str, Any]: ...
@overload
def configure(**changes: Unpack[_Changes]) -> None: ...
def configure(**changes: Any) -> dict[str, Any] | None:
    """Change settings for the whole process or, with no arguments, return the present ones.

        ndfuse.configure(threads=4, memory_limit="4GiB")

    What is set here outranks the `NDFUSE_*` variables and `ndfuse.toml`, until `None` withdraws it. A call makes all
    of its changes, or raises `ValueError` and makes none. Settings that a device takes as it opens, such as `threads`
    and `machine_code`, must come before the first operation.
    """
    if not changes:
        return all_settings()
    change_settings(list(changes.items()))
    if "log" in changes:
        logs.follow_setting()
    if "trace" in changes:
        _tracing.claim_file()
    return None
