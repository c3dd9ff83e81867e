from typing import TypedDict, type_check_only

@type_check_only
class HotLoop(TypedDict):
    file: str
    line: int
    is_compiled: bool
    entries: int
    compilations: int
    compile_seconds: float
    side_exits: int
    batches: int
    notes: list[tuple[int, str]]

def new_site(line: int, column: int) -> object: ...
def is_frame_readable(first: object, second: object) -> bool: ...
def resume_call() -> object: ...
def hot_loops() -> list[HotLoop]: ...
