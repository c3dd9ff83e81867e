"""What makes compiled loops look like Python's own: the places of instructions, and frames for inlined calls."""

import gc
import opcode
import sys
from _weakref import getweakrefcount
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .. import _native
from .._crossings.linking import constants_of, instructions_of, line_table_of, positions_of


def idle() -> None:
    """Do nothing. On its way in, Python lets other threads run and delivers what they have sent."""


def is_death_noticed(mortal: object, depth: int = 3) -> bool:
    """Whether the object has a finalizer or a weak reference, or one of its first few parts does."""
    if hasattr(type(mortal), "__del__") or getweakrefcount(mortal):
        return True
    parts = gc.get_referents(mortal)[:8] if depth else []
    lasting = (type, FunctionType, ModuleType)
    return any(not issubclass(type(part), lasting) and is_death_noticed(part, depth - 1) for part in parts)


def checks_layout() -> bool:
    """Return whether frames are laid out as `src/loops/frame.rs` expects."""

    def probe(first: object, second: object) -> bool:
        return _native.is_frame_readable(first, second)

    return sys.version_info < (3, 15) and probe(object(), object())


class Positions:
    """Finds the instruction of running code that a traceback would show for a node."""

    def __init__(self, code: CodeType) -> None:
        positions = list(enumerate(positions_of(code)))
        self._exact = {position: at for at, position in reversed(positions)}
        # The call of a method that is not on the line of its receiver starts at its name.
        self._by_end = {(position[1], position[3]): at for position, at in self._exact.items()}
        # Of the first line, the last instruction is taken, since a frame that is at its first is not shown.
        self._by_line = {position[0]: at for at, position in positions}
        self._last = len(positions) - 1

    def of(self, position: tuple[Any, ...]) -> int:
        at = self._exact.get(position) or self._by_end.get((position[1], position[3]))
        return at or self._by_line.get(position[0], self._last)


def position_in(code: CodeType, other: CodeType, offset: int) -> int:
    """Return the instruction of `code` that stands where the one at this offset of `other` does."""
    return Positions(code).of(list(positions_of(other))[offset // 2])


def comprehension_in(code: CodeType, node: Any) -> CodeType | None:
    """Return the code of the comprehension's own frame, if it has one and that can be told from any other's."""
    name, element = f"<{'listcomp' if type(node).__name__ == 'ListComp' else 'genexpr'}>", node.elt
    place = element.lineno, element.end_lineno, element.col_offset, element.end_col_offset
    inner = (one for one in constants_of(code) if type(one) is CodeType and one.co_name == name)
    return next((one for one in inner if place in positions_of(one)), None)


def shell_of(code: CodeType) -> CodeType:
    """Return code with this one's name, variables and positions, which only calls the loop compiler back."""
    stub = constants_of(compile("lambda: 'module'.resume_call()", "", "eval"))[0]
    instructions = instructions_of(stub)
    variables = tuple(dict.fromkeys((*code.co_varnames, *code.co_cellvars, *code.co_freevars)))
    constants = [_native if constant == "module" else constant for constant in constants_of(stub)]
    shell: CodeType = stub.replace(
        co_code=instructions + bytes([opcode.opmap["NOP"], 0]) * (len(instructions_of(code)) // 2),
        # The last constant marks code with crossings.
        co_consts=(*constants, constants_of(code)[-1]),
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
        co_linetable=line_table_of(code),
        co_name=code.co_name,
        co_nlocals=len(variables),
        co_qualname=code.co_qualname,
        co_varnames=variables,
    )
    return shell
