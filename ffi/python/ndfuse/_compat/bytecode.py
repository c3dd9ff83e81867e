"""Shows the bytecode that Python compiled to whoever reads a rewritten function's: a compiler, or a pickler."""

import ctypes
import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from .hooks import replace_member

# What the rewrite changes in a code object.
_ATTRIBUTES = """
    _co_code_adaptive co_branches co_code co_consts co_exceptiontable co_lines co_linetable co_names co_positions
    co_stacksize
"""


@functools.cache
def install(original_of: Callable[[CodeType], CodeType]) -> None:
    real = vars(FunctionType)["__code__"]

    def code_of(function: FunctionType) -> CodeType:
        original = original_of(code := real.__get__(function))
        return original if original is code or not _is_evaluated_by_another(original_of)() else code

    replace_member(FunctionType, "__code__", property(code_of, real.__set__, real.__delete__))


@functools.cache
def _is_evaluated_by_another(original_of: Callable[[CodeType], CodeType]) -> Callable[[], bool]:
    """Return a function that says whether a compiler is evaluating frames in Python's place, as `torch.compile` does.

    Such a compiler takes the code from the frame, in C. So while it does, that code shows the original's attributes.
    """
    address = ctypes.c_void_p
    interpreter = ctypes.PYFUNCTYPE(address)(("PyInterpreterState_Get", ctypes.pythonapi))()
    evaluator = ctypes.PYFUNCTYPE(address, address)(("_PyInterpreterState_GetEvalFrameFunc", ctypes.pythonapi))
    pythons = ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, address).value

    def is_active() -> bool:
        return bool(evaluator(interpreter) != pythons)

    def hidden(real: Any) -> property:
        return property(lambda code: real.__get__(original_of(code) if is_active() else code))

    for name in _ATTRIBUTES.split():
        if name in vars(CodeType):
            replace_member(CodeType, name, hidden(vars(CodeType)[name]))
    return is_active
