from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, ClassVar, final

@final
class Kind:
    SCALAR: ClassVar[Kind]
    OURS: ClassVar[Kind]
    STAND_IN: ClassVar[Kind]
    PROGRAM: ClassVar[Kind]
    FUNCTION: ClassVar[Kind]
    NAMESPACE: ClassVar[Kind]
    CONTAINER: ClassVar[Kind]
    STANDARD: ClassVar[Kind]
    UNCROSSED: ClassVar[Kind]
    NUMPY_ARRAY: ClassVar[Kind]
    NUMPY_OTHER: ClassVar[Kind]
    FOREIGN: ClassVar[Kind]
    def __lt__(self, other: Kind, /) -> bool: ...
    def __ge__(self, other: Kind, /) -> bool: ...

@final
class Mode:
    DIRECT: ClassVar[Mode]
    OWN: ClassVar[Mode]
    CONTAINER: ClassVar[Mode]
    HIGHER_ORDER: ClassVar[Mode]
    STANDARD: ClassVar[Mode]
    UNCROSSED: ClassVar[Mode]
    NUMPY: ClassVar[Mode]
    LIBRARY: ClassVar[Mode]
    CLOCK: ClassVar[Mode]
    TYPE: ClassVar[Mode]

def new_guard(inside: list[object]) -> object: ...
def adopt_all_arrays(adopts: bool) -> None: ...
def stands_for_numpy() -> bool: ...
def arm_guards() -> None: ...
def set_crossing_policy(policy: ModuleType, stands_for_numpy: bool) -> None: ...
def hook_builtins(compiled: Callable[..., None], running: Callable[..., Any]) -> None: ...
def replace_callee(theirs: Any, ours: Any) -> None: ...
def mode_of_call(function: Any) -> Mode: ...
def running_code(function: Any) -> CodeType | None: ...
