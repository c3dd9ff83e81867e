"""Turns a function or a loop into instructions for a stack, which `src/loops/unit.rs` lists.

    while i < n:        head; load i; load n; operate <; unless END
        i += 1          load i; constant 1; operate +=; store i; jump head

What has no instruction becomes a *thunk*, which Python runs. What cannot be one either is *refused*, and so is each
loop around it.
"""

import _ast as ast
from collections.abc import Callable
from typing import Any

from .._crossings.operators import IN_PLACE, OPERATORS
from .expressions import Expressions, Label, UnknownError, has_star, position_of, unknown
from .frames import Positions
from .sources import Source, walk
from .thunks import BREAKS, CONTINUES

# A generator, a coroutine, or a function with `*args` or `**kwargs`.
_IRREGULAR = 0x20 | 0x80 | 0x200 | 0x4 | 0x8


Lowered = tuple[
    # Each instruction has its name, its argument, its line, and the instruction of the running code that stands for it.
    # One that Python would run in a comprehension's own frame also has a shell for that, and the instruction there.
    list[tuple[str, Any, int, int, Any]],
    # Each name has its text, the kind of its home, and its slot.
    list[tuple[str, str, int]],
    # Each loop has its line, its column, whether it is a `for`, and the instructions of its head and its `else`.
    list[tuple[int, int, bool, int, int]],
    # If it can be inlined: how many parameters are positional only, positional, and in all.
    tuple[int, int, int] | None,
    # The slot of the first cell of its closure.
    int,
]


class _Loop:
    def __init__(self, is_for: bool) -> None:
        self.is_for, self.next_turn, self.end = is_for, Label(), Label()


def lower(source: Source, node: Any) -> Lowered:
    lowering, code, parameters = _Lowering(source), source.code, None
    if type(node) in (ast.For, ast.While):
        lowering.statement(node)
    else:
        counts = code.co_posonlyargcount, code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        for name in code.co_varnames[: counts[2]]:
            lowering.names[name] = len(lowering.names)
        is_lambda = type(node) is ast.Lambda
        lowering.block([_placed(ast.Return(node.body), node.body)] if is_lambda else node.body)
        lowering.emit("constant", None, node)
        lowering.emit("return", None, node)
        if not (code.co_flags & _IRREGULAR or "__class__" in code.co_freevars):
            parameters = counts
    positions = Positions(code)
    instructions = []
    for name, argument, place, frame in lowering.instructions:
        inner = frame and (frame.shell, frame.positions.of(position_of(place)))
        position = positions.of(position_of(frame.node if frame else place))
        instructions.append((name, argument.at if type(argument) is Label else argument, place.lineno, position, inner))
    names = [(name, *(("hidden", 0) if name[0] == "." else source.home(name))) for name in lowering.names]
    return instructions, names, lowering.loops, parameters, max(0, len(source.slots) - len(code.co_freevars))


def _placed(node: Any, model: Any) -> Any:
    node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = position_of(model)
    return node


class _Lowering(Expressions):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._open: list[_Loop] = []

    def block(self, statements: list[Any]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: Any) -> None:
        try:
            _STATEMENTS[type(node)](self, node) if type(node) in _STATEMENTS else unknown()
        except UnknownError:
            self._foreign_statement(node)

    def _foreign_statement(self, node: Any) -> None:
        """Its thunk gives `None`, the number of a jump, or a tuple of what to return."""
        thunk, done = self._thunk(node), Label()
        if thunk and thunk.jumps:
            for result, kind in ((None, ast.Pass), (BREAKS, ast.Break), (CONTINUES, ast.Continue)):
                if kind is ast.Pass or kind in thunk.jumps:
                    other = Label()
                    for name, argument in (("copy", 1), ("constant", result), ("is", False), ("unless", other)):
                        self.emit(name, argument, node)
                    self.emit("pop", None, node)
                    self.statement(_placed(kind(), node))
                    self.emit("jump", done, node)
                    self._mark(other)
            self.emit("unpack", 1, node)
            self.emit("return", None, node)
        else:
            self.emit("pop", None, node)
        self._mark(done)

    def _expression_statement(self, node: ast.Expr) -> None:
        if type(node.value) is not ast.Constant:
            self.expression(node.value)
            self.emit("pop", None, node)

    def _assign(self, node: Any) -> None:
        if type(node) is ast.AnnAssign and not (self._source.is_function and node.value):
            raise UnknownError
        targets = node.targets if type(node) is ast.Assign else [node.target]
        if any(map(has_star, targets)):
            raise UnknownError
        self.expression(node.value)
        for target in targets:
            if target is not targets[-1]:
                self.emit("copy", 1, node)
            self._store(target)

    def _update(self, node: ast.AugAssign) -> None:
        target, parts = node.target, 0
        if type(target) is ast.Name:
            self._load(target)
        else:
            for _ in range(parts := self._parts(target, are_copied=True)):
                self.emit("copy", parts, target)
            self._access(target, "", parts)
        self.expression(node.value)
        self.emit("operate", OPERATORS[type(node.op)] + IN_PLACE, node)
        for depth in range(parts + 1, 1, -1):
            self.emit("swap", depth, target)
        self._access(target, "set ", parts) if parts else self._store(target)

    def _assert(self, node: ast.Assert) -> None:
        if __debug__:
            self._test(node.test, True, done := Label(), node)
            self._thunk(_placed(ast.Assert(_placed(ast.Constant(False), node.test), node.msg), node))
            self.emit("pop", None, node)
            self._mark(done)

    def _loop(self, node: Any) -> None:
        loop, head, other, number = _Loop(type(node) is ast.For), Label(), Label(), len(self.loops)
        self.loops.append(None)
        if loop.is_for:
            self._iterable(node.iter)
            self.emit("iterate", None, node)
        self._mark(head)
        self.emit("head", number, node)
        if not loop.is_for:
            self._test(node.test, False, other, node)
        elif has_star(node.target):
            self.emit("refused", "its target has a star", node)
        else:
            self.emit("next", other, node)
            self._store(node.target)
        self._open.append(loop)
        self.block(node.body)
        self._open.pop()
        self._mark(loop.next_turn)
        self.emit("jump", head, node)
        self._mark(other)
        # Python runs the `else` of the loop that it has handed over, and that may jump in a loop further out.
        if self._open or not _may_jump(node.orelse):
            self.block(node.orelse)
        else:
            self.emit("refused", "it jumps in a loop further out", node.orelse[0])
        self._mark(loop.end)
        self.loops[number] = node.lineno, node.col_offset, loop.is_for, head.at, other.at

    def _jump(self, node: Any) -> None:
        loop = self._open[-1]
        if type(node) is ast.Break and loop.is_for:
            self.emit("pop", None, node)
        self.emit("jump", loop.end if type(node) is ast.Break else loop.next_turn, node)

    def _return(self, node: ast.Return) -> None:
        self.expression(node.value) if node.value else self.emit("constant", None, node)
        self.emit("return", None, node)


def _may_jump(statements: list[Any]) -> bool:
    return any(type(node) in (ast.Break, ast.Continue) for statement in statements for node in walk(statement))


_STATEMENTS: dict[type, Callable[[_Lowering, Any], None]] = {
    **dict.fromkeys((ast.Global, ast.Nonlocal, ast.Pass), lambda lowering, node: None),
    ast.AnnAssign: _Lowering._assign,
    ast.Assert: _Lowering._assert,
    ast.Assign: _Lowering._assign,
    ast.AugAssign: _Lowering._update,
    ast.Break: _Lowering._jump,
    ast.Continue: _Lowering._jump,
    ast.Expr: _Lowering._expression_statement,
    ast.For: _Lowering._loop,
    ast.If: lambda lowering, node: lowering._choice(node, lowering.block),
    ast.Return: _Lowering._return,
    ast.While: _Lowering._loop,
}
