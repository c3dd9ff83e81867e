"""Where this interpreter keeps what a stack is read from.

Its structures are private and change with each release. So each field is found by looking for a known value in a
sample object, and the result is used only if a stack that is read with it is the true one.
"""

import functools
import struct
import sys
import threading
from types import CodeType, FrameType
from typing import Any

import numpy

from .._native import peek, sample_own_stack, thread_state_address

_WORD = struct.calcsize("P")
# Enough to cover the fields that are looked for, in a thread's state, a frame or a code object.
_REACH = 320


@functools.cache
def of_interpreter() -> dict[str, int | None] | None:
    try:
        found = _of_code() | _of_strings() | _of_frames(object())
    except ValueError:
        return None
    classes = {"code_type": CodeType, "string_type": str, "bytes_type": bytes, "array_type": numpy.ndarray}
    layout = found | {name: id(value) for name, value in classes.items()} | {"none": id(None)}
    stack, here = sample_own_stack(layout), sys._getframe().f_lineno
    return layout if stack and (stack[0][0], stack[0][1][0]) == (sys._getframe().f_code.co_filename, here) else None


def _values(memory: bytes, kind: str = "P") -> list[int]:
    size = struct.calcsize(kind)
    return [value for (value,) in struct.iter_unpack(kind, memory[: len(memory) // size * size])]


def _offset(memory: bytes, value: int, kind: str = "P") -> int:
    return _values(memory, kind).index(value) * struct.calcsize(kind)


def _of_code() -> dict[str, int | None]:
    # The count of all variables includes the free ones, which tells it from the count of the local ones.
    names = tuple(f"v{number}" for number in range(211))
    code = (lambda: None).__code__.replace(
        co_firstlineno=987_654, co_stacksize=877, co_nlocals=200, co_varnames=names[:200], co_freevars=names[200:]
    )
    memory = peek(id(code), CodeType.__basicsize__)
    return {
        "code_file": _offset(memory, id(code.co_filename)),
        "code_table": _offset(memory, id(code.co_linetable)),
        "code_line": _offset(memory, code.co_firstlineno, "i"),
        "code_variables": _offset(memory, len(names), "i"),
        "code_operands": _offset(memory, code.co_stacksize, "i"),
        "code_instructions": CodeType.__basicsize__,
    }


def _of_strings() -> dict[str, int | None]:
    samples = {"ascii_start": "plain text", "unicode_start": "d\xe9j\xe0 vu"}
    return {name: peek(id(text), _REACH).index(text.encode("latin-1")) for name, text in samples.items()}


def _running_part(frame: FrameType) -> int:
    """A frame object has a header, its caller, and then the address of the interpreter's own frame."""
    (address,) = _values(peek(id(frame) + 3 * _WORD, _WORD))
    return address


def _of_frames(marker: object) -> dict[str, int | None]:
    """What tells of the running frame is read here, since a call of Python code would change it."""
    own: Any = sys._getframe()
    address, state = _running_part(own), peek(thread_state_address(), _REACH)
    thread_frame, record_frame = None, None
    for at, value in enumerate(_values(state)):
        if value == address:
            thread_frame, record_frame = at * _WORD, None
            break
        record = _values(peek(value, 2 * _WORD))
        if thread_frame is None and address in record:
            thread_frame, record_frame = at * _WORD, record.index(address) * _WORD
    if thread_frame is None:
        raise ValueError("the thread's state does not lead to its frame")
    # From Python 3.14, a frame keeps flags in the lowest bits of its references.
    words = [word & ~3 for word in _values(peek(address, _REACH))]
    start = id(own.f_code) + CodeType.__basicsize__
    instructions = range(start, start + len(own.f_code.co_code))
    found = {
        "thread_id": _offset(state, threading.get_native_id()),
        "thread_frame": thread_frame,
        "record_frame": record_frame,
        "frame_code": words.index(id(own.f_code)) * _WORD,
        "frame_caller": words.index(_running_part(own.f_back)) * _WORD,
        "frame_instruction": [word in instructions for word in words].index(True) * _WORD,
        "frame_variables": words.index(id(marker)) * _WORD,
    }
    # A frame that names itself would keep its callers' variables until the next collection.
    del own
    return found
