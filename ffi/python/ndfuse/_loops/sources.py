"""The syntax tree of running code, and where each of its names lives."""

import _ast as ast
import sys
from collections.abc import Iterator
from importlib.util import decode_source
from types import CodeType
from typing import Any

from .._crossings.linking import Module, origin_of, original_of, positions_of
from .._crossings.loading import parsed, source_of, tree_of

_IS_FUNCTION = 0x1  # `inspect.CO_OPTIMIZED`
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def children(node: Any) -> Iterator[Any]:
    for name in node._fields:
        value = getattr(node, name, None)
        for child in value if type(value) is list else (value,):
            if isinstance(child, ast.AST):
                yield child


def walk(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += children(node)


def _statements(node: Any) -> Iterator[Any]:
    for name in _BLOCKS:
        if type(block := getattr(node, name, None)) is list:
            yield from block


class Source:
    """A function or a module's top level, with the rewritten code that it runs."""

    def __init__(self, code: CodeType, module: Module, node: Any) -> None:
        self.code, self.module, self.node = code, module, node
        self.is_function = bool(code.co_flags & _IS_FUNCTION)
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        # In the order of a frame's slots.
        self.slots = [*code.co_varnames, *cells, *code.co_freevars] if self.is_function else []
        self._unclear = self._comprehension_names() if self.is_function and sys.version_info >= (3, 12) else set()

    def _comprehension_names(self) -> set[str]:
        """From Python 3.12 a comprehension's variable has a slot, though outside it the name may mean a global."""
        inside, bound = set(), {one.arg for one in walk(self.node.args) if type(one) is ast.arg}
        pending = list(children(self.node))
        while pending:
            if type(node := pending.pop()) in _COMPREHENSIONS:
                loops = (one for one in walk(node) if type(one) is ast.comprehension)
                inside |= {one.id for loop in loops for one in walk(loop.target) if type(one) is ast.Name}
            elif type(node) is ast.Name and type(node.ctx) is ast.Store:
                bound.add(node.id)
            elif type(node) not in (*_FUNCTIONS, ast.Lambda, ast.ClassDef):
                pending += children(node)
        return inside - (bound - {*self.code.co_cellvars, *self.code.co_freevars})

    def home(self, name: str) -> tuple[str, int]:
        """Return `fast`, `cell` or `free` with the name's slot; or `global`; or `unclear`."""
        if name not in self.slots:
            return "global", 0
        if name in self._unclear:
            return "unclear", 0
        kind = "free" if name in self.code.co_freevars else "cell" if name in self.code.co_cellvars else "fast"
        return kind, self.slots.index(name)

    def outermost_loop(self, place: tuple[int, int]) -> Any:
        """Return the outermost loop that reaches the one at this place through loops and `if` statements alone."""
        pending = [(statement, None) for statement in _statements(self.node)]
        while pending:
            node, outer = pending.pop()
            if type(node) in (ast.For, ast.While):
                outer = outer or node
                if (node.lineno, node.col_offset) == place:
                    return outer
            elif type(node) is not ast.If:
                outer = None
            if type(node) not in (*_FUNCTIONS, ast.ClassDef):
                pending += ((statement, outer) for statement in _statements(node))
        return None


def find(code: CodeType, variables: dict[str, Any]) -> Source | None:
    origin = origin_of(code)
    if origin is None or (text := source_of(origin.module, variables)) is None:
        return None
    if not code.co_flags & _IS_FUNCTION:
        return Source(code, origin.module, tree_of(origin.module)) if original_of(code) is origin.module.code else None
    module = _around(code, text, origin.module) or tree_of(origin.module)
    line = code.co_firstlineno
    if code.co_name == "<lambda>":
        around = [module] if type(module) is ast.Expression else [one for one in module.body if _spans(one, line)]
        found = [one for node in around for one in walk(node) if type(one) is ast.Lambda and one.lineno == line]
    else:
        found, pending = [], [module]
        while pending:
            node = pending.pop()
            if type(node) in _FUNCTIONS and node.name == code.co_name and _first_line(node) == line:
                found.append(node)
            pending += (one for one in _statements(node) if _spans(one, line))
    return Source(code, origin.module, found[0]) if len(found) == 1 else None


def _around(code: CodeType, text: Any, module: Module) -> Any:
    """Return a tree of the function's own lines, which is far quicker to make than that of a long module."""
    if type(text) is bytes:
        text = decode_source(text)
    if type(text) is not str or code.co_name == "<lambda>" or "\r" in text or "\f" in text:
        return None
    lines, first = text.split("\n"), code.co_firstlineno - 1
    end = max(position[1] or 0 for position in positions_of(code))
    margin = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    while end < len(lines) and (lines[end].startswith((margin + " ", margin + "\t")) or not lines[end].strip()):
        end += 1
    before = ["if 1:", *[""] * (first - 1)] if margin else [""] * first
    try:
        return parsed("\n".join([*before, *lines[first:end], ""]), "exec", module)
    except SyntaxError:
        return None


def _first_line(node: Any) -> int:
    first: int = (getattr(node, "decorator_list", None) or [node])[0].lineno
    return first


def _spans(node: Any, line: int) -> bool:
    return not getattr(node, "end_lineno", None) or _first_line(node) <= line <= node.end_lineno
