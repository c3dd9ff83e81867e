"""Rewritten code as it runs: with its guards in place, and with a way back to the code that Python compiled."""

from collections.abc import Iterator
from types import CodeType
from typing import Any

from .._compat import bytecode
from .._native import new_guard, new_site

# Constants that stand for guards until the code is linked: with a number, or alone for checks that always run.
GUARD = "\0ndfuse guard"
# One that stands for a loop's site, with the loop's line and column.
SITE = "\0ndfuse loop"


class Module:
    """What Python compiled from one source."""

    def __init__(self, code: CodeType, source: tuple[Any, str] | None) -> None:
        self.code = code
        # Its text or its tree, and its mode, if they are known. A hot loop needs them.
        self.source = source


class Origin:
    """The last constant of rewritten code."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.code: CodeType | None = None


def linked(code: CodeType, original: CodeType, source: tuple[Any, str] | None) -> CodeType:
    """Return rewritten code with guards and sites for the constants that stand for them."""
    bytecode.install(original_of)
    return _linked(code, Module(original, source))


def _linked(code: CodeType, module: Module) -> CodeType:
    constants = list(constants_of(code))
    names = {value: at for at, value in enumerate(constants) if type(value) is str and value.startswith(GUARD)}
    # A region's name lists the guards inside it, of which the compiler drops those in dead code.
    for name in sorted(names, key=len):
        inside = [constants[names[GUARD + number]] for number in name.split(",")[1:] if GUARD + number in names]
        constants[names[name]] = new_guard(inside)
    for at, value in enumerate(constants):
        if type(value) is CodeType:
            constants[at] = _linked(value, module)
        elif type(value) is str and value.startswith(SITE):
            constants[at] = new_site(*map(int, value.removeprefix(SITE).split(",")))
    return code.replace(co_consts=(*constants, Origin(module)))


# `bytecode` may hide the real attributes.
constants_of = vars(CodeType)["co_consts"].__get__
positions_of = vars(CodeType)["co_positions"]
instructions_of = vars(CodeType)["co_code"].__get__
line_table_of = vars(CodeType)["co_linetable"].__get__


def has_crossings(code: CodeType) -> bool:
    constants = constants_of(code)
    return bool(constants) and type(constants[-1]) is Origin


def origin_of(code: CodeType) -> Origin | None:
    return constants_of(code)[-1] if has_crossings(code) else None


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in constants_of(code):
        if type(value) is CodeType:
            yield from nested(value)


def original_of(code: CodeType) -> CodeType:
    """Return what Python compiled from the same source."""
    if not has_crossings(code):
        return code
    origin: Origin = constants_of(code)[-1]
    if origin.code is None:
        name = code.co_qualname, code.co_firstlineno
        alike = [one for one in nested(origin.module.code) if (one.co_qualname, one.co_firstlineno) == name]
        # Lambdas on one line differ in their columns. Where Python keeps none, the code stands for itself.
        places = set(positions_of(code))
        alike = alike if len(alike) == 1 else [one for one in alike if places.issuperset(_spans(one))]
        origin.code = alike[0] if alike and alike.count(alike[0]) == len(alike) else code
    return origin.code


def _spans(code: CodeType) -> Iterator[tuple[Any, ...]]:
    return (place for place in code.co_positions() if place[2] != place[3] or place[0] != place[1])
