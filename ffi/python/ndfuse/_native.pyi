from collections.abc import Callable
from types import TracebackType
from typing import Any, Literal, TypeAlias, TypedDict, final, type_check_only

from numpy.typing import NDArray

_Role: TypeAlias = Literal["computes", "converts", "shuffles"]

@type_check_only
class Stats(TypedDict):
    device: str
    kernels: int
    eager_kernels: int
    machine_code_kernels: int
    compilations: int
    allocations: int
    fallbacks: int
    transfers: int
    used_bytes: int
    peak_bytes: int

@final
class DeviceChoice:
    def __enter__(self) -> None: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...

@final
class Function:
    __wrapped__: Callable[..., Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

# Users' programs are checked against `numpy.ndarray`, whose interface this class has.
ndarray: Any

# Each of ndfuse's functions, by the NumPy function that it stands for.
functions: dict[Callable[..., Any], Function]

def use(device: str) -> DeviceChoice: ...
def devices() -> list[str]: ...
def flush() -> None: ...
def stats() -> Stats: ...
def fallback_function(target: Callable[..., Any], role: _Role) -> Function: ...
def fallback_method(target: Callable[..., Any], role: _Role) -> Callable[..., Any]: ...
def export(array: Any) -> NDArray[Any]: ...
def export_for_good(array: Any) -> NDArray[Any]: ...
def layout_flags(array: Any) -> tuple[bool, bool, bool]: ...
def set_writable(array: Any, writable: bool) -> None: ...
def become_like(array: Any, model: Any) -> None: ...
def set_metaclass(metaclass: type) -> None: ...
