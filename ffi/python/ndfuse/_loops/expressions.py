"""The instructions of expressions. `lower` adds those of statements.

A comprehension becomes a loop whose variables are *hidden*: the frame's own code has no such names.
"""

import _ast as ast
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from .._crossings.operators import ADDITIONS, OPERATORS
from .frames import Positions, comprehension_in, shell_of
from .sources import Source, walk
from .thunks import RefusedError, Thunk, is_mangled

_DEBUGGING = frozenset(("breakpoint", "set_trace", "settrace", "setprofile"))
# These need no frame of their own, since they run no code of the program's and do not fail.
_QUIET = frozenset(("constant", "copy", "head", "jump", "pop", "store", "swap"))
_SUM = sum
_ADAPTERS = ("enumerate", "reversed", "zip")


class Label:
    at = 0


class _Frame:
    """The frame of a comprehension, which this node makes."""

    def __init__(self, node: Any, code: CodeType) -> None:
        self.node, self.shell, self.positions = node, shell_of(code), Positions(code)


class UnknownError(Exception):
    """The node has no instructions. Nothing has been emitted for it."""


class _NeedsThunkError(Exception):
    """A part of a comprehension has no instructions, and a thunk could not see its variables."""


def position_of(node: Any) -> tuple[Any, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def has_star(target: Any) -> bool:
    return type(target) is ast.Starred or (type(target) in (ast.Tuple, ast.List) and any(map(has_star, target.elts)))


def _is_plain_call(node: ast.Call) -> bool:
    return ast.Starred not in map(type, node.args) and all(keyword.arg for keyword in node.keywords)


def _is_sum_of_generator(node: ast.Call) -> bool:
    """From Python 3.12, `sum` is more than a series of additions."""
    is_sum = getattr(node.func, "id", None) == "sum" and not node.keywords and sys.version_info < (3, 12)
    return is_sum and [*map(type, node.args)] == [ast.GeneratorExp]


def unknown() -> None:
    raise UnknownError


class Expressions:
    def __init__(self, source: Source) -> None:
        self.instructions: list[tuple[str, Any, Any, _Frame | None]] = []
        self.names: dict[str, int] = {}
        self.loops: list[Any] = []
        self._source = source
        # The comprehension that is being lowered, if it has a frame of its own, and its variables' keys in `names`.
        self._frame: _Frame | None = None
        self._hidden: dict[str, str] = {}

    def emit(self, name: str, argument: Any, place: Any) -> None:
        self.instructions.append((name, argument, place, None if name in _QUIET else self._frame))

    def _mark(self, label: Label) -> None:
        label.at = len(self.instructions)

    def _name(self, name: str, place: Any) -> int:
        self._check_name(name, place)
        name = self._hidden.get(name, name)
        if self._source.home(name)[0] == "unclear":
            self.emit("refused", f"'{name}' is also a comprehension's variable", place)
        return self.names.setdefault(name, len(self.names))

    def _check_name(self, name: str, place: Any) -> None:
        if name in _DEBUGGING or is_mangled(name):
            self.emit("refused", f"it uses '{name}'", place)

    def _thunk(self, node: Any) -> Thunk | None:
        if self._hidden:
            raise _NeedsThunkError
        try:
            thunk = Thunk(self._source, node)
        except RefusedError as refusal:
            self.emit("refused", str(refusal), node)
            return None
        self.emit("run", (thunk, [self._name(name, node) for name in thunk.variables]), node)
        return thunk

    def expression(self, node: Any) -> None:
        try:
            _EXPRESSIONS[type(node)](self, node) if type(node) in _EXPRESSIONS else unknown()
        except UnknownError:
            self._thunk(node)

    def _store(self, node: Any) -> None:
        if type(node) is ast.Name:
            self.emit("store", self._name(node.id, node), node)
        elif type(node) in (ast.Tuple, ast.List):
            self.emit("unpack", len(node.elts), node)
            for item in node.elts:
                self._store(item)
        else:
            self._access(node, "set ", self._parts(node))

    def _parts(self, node: Any, are_copied: bool = False) -> int:
        """Emit the receiver of an attribute, or the receiver and the key of an item. Return how many that is."""
        self.expression(node.value)
        if type(node) is ast.Attribute:
            self._check_name(node.attr, node)
            return 1
        (self.expression if are_copied else self._argument)(node.slice)
        return 2

    def _access(self, node: Any, prefix: str, parts: int) -> None:
        self.emit(prefix + ("attribute" if parts == 1 else "item"), getattr(node, "attr", None), node)

    def _test(self, node: Any, truth: bool, target: Label, whole: Any) -> Any:
        """Jump if the expression has this truth.

        Python 3.11 puts a failure of that down to the `whole`, or to the last comparison so far. Return which.
        """
        if type(node) is ast.UnaryOp and type(node.op) is ast.Not:
            whole = self._test(node.operand, not truth, target, whole)
        elif type(node) is ast.BoolOp:
            deciding, done = type(node.op) is ast.Or, Label()
            for value in node.values[:-1]:
                whole = self._test(value, deciding, target if deciding == truth else done, whole)
            whole = self._test(node.values[-1], truth, target, whole)
            self._mark(done)
        else:
            self.expression(node)
            # With its crossing, a lone comparison is a call.
            is_own = sys.version_info >= (3, 12) or (type(node) is ast.Compare and len(node.ops) > 1)
            self.emit("if" if truth else "unless", target, node if is_own else whole)
            whole = node if type(node) is ast.Compare else whole
        return whole

    def _iterable(self, node: Any) -> None:
        if type(node) is ast.Call and getattr(node.func, "id", None) in _ADAPTERS and _is_plain_call(node):
            self._call(node, is_iterated=True)
        else:
            self._argument(node)

    def _load(self, node: ast.Name) -> None:
        self.emit("load", self._name(node.id, node), node)

    def _part(self, node: Any) -> None:
        if getattr(node, "attr", None) in ADDITIONS:
            raise UnknownError
        self._access(node, "", self._parts(node))

    def _binary(self, node: ast.BinOp) -> None:
        self.expression(node.left)
        self.expression(node.right)
        self.emit("operate", OPERATORS[type(node.op)], node)

    def _unary(self, node: ast.UnaryOp) -> None:
        self.expression(node.operand)
        self.emit("not" if type(node.op) is ast.Not else "operate", OPERATORS.get(type(node.op)), node)

    def _compare(self, node: ast.Compare) -> None:
        if any(getattr(operand, "attr", None) == "__module__" for operand in (node.left, *node.comparators)):
            raise UnknownError
        failed, done = Label(), Label()
        self.expression(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            self.expression(operand)
            if goes_on := operand is not node.comparators[-1]:
                self.emit("swap", 2, node)
                self.emit("copy", 2, node)
            kind = type(operator)
            self.emit(*(("operate", OPERATORS[kind]) if kind in OPERATORS else ("is", kind is ast.IsNot)), node)
            if goes_on:
                self._unless_decided(False, failed, node)
        if len(node.ops) > 1:
            self.emit("jump", done, node)
            self._mark(failed)
            self.emit("swap", 2, node)
            self.emit("pop", None, node)
            self._mark(done)

    def _unless_decided(self, truth: bool, target: Label, node: Any) -> None:
        self.emit("copy", 1, node)
        self.emit("if" if truth else "unless", target, node)
        self.emit("pop", None, node)

    def _conditions(self, node: ast.BoolOp) -> None:
        done = Label()
        for value in node.values[:-1]:
            self.expression(value)
            self._unless_decided(type(node.op) is ast.Or, done, node)
        self.expression(node.values[-1])
        self._mark(done)

    def _walrus(self, node: ast.NamedExpr) -> None:
        self.expression(node.value)
        self.emit("copy", 1, node)
        self._store(node.target)

    def _sequence(self, node: Any, is_argument: bool = False) -> None:
        if any(type(item) is ast.Starred for item in node.elts):
            raise UnknownError
        for item in node.elts:
            (self._argument if is_argument else self.expression)(item)
        self.emit("tuple" if type(node) is ast.Tuple else "display" if is_argument else "list", len(node.elts), node)

    def _argument(self, node: Any) -> None:
        """A list that is written as an argument, as in `np.array([x, y])`, may never need to exist."""
        is_display = type(node) is ast.List and not any(type(item) is ast.Starred for item in node.elts)
        self._sequence(node, is_argument=True) if is_display else self.expression(node)

    def _slice(self, node: ast.Slice) -> None:
        for part in (node.lower, node.upper, node.step):
            self.expression(part) if part else self.emit("constant", None, node)
        self.emit("slice", None, node)

    def _call(self, node: ast.Call, is_iterated: bool = False) -> None:
        if not _is_plain_call(node):
            raise UnknownError
        if _is_sum_of_generator(node) and not self._hidden:
            return self._sum(node)
        self.expression(node.func)
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            (self._iterable if is_iterated else self._argument)(argument)
        keywords = tuple(keyword.arg for keyword in node.keywords)
        self.emit("call", (len(node.args) + len(keywords), keywords, is_iterated), node)
        return None

    def _sum(self, node: ast.Call) -> None:
        other, done, start = Label(), Label(), len(self.instructions)
        for name, argument in (("load", self._name("sum", node)), ("constant", _SUM), ("is", False), ("unless", other)):
            self.emit(name, argument, node.func)
        try:
            self._comprehension(node.args[0], node)
        except UnknownError:
            del self.instructions[start:]
            raise
        self.emit("jump", done, node)
        self._mark(other)
        self._thunk(node)
        self._mark(done)

    def _comprehension(self, node: Any, call: Any = None) -> None:
        """Emit the loops of a list comprehension, or of a generator that is the argument of this call of `sum`."""
        code = comprehension_in(self._source.code, node)
        has_frame = call or sys.version_info < (3, 12)
        is_usual = not any(loop.is_async or has_star(loop.target) for loop in node.generators)
        if self._hidden or not is_usual or (has_frame and not code) or ast.NamedExpr in map(type, walk(node)):
            raise UnknownError
        start, loops, result = len(self.instructions), len(self.loops), f".{len(self.instructions)}"
        self._iterable(node.generators[0].iter)
        self.emit("iterate", None, node)
        self.emit(*(("constant", 0) if call else ("list", 0)), node)
        self.emit("store", self._name(result, node), node)
        targets = (one for loop in node.generators for one in walk(loop.target) if type(one) is ast.Name)
        self._hidden = {one.id: f"{result}{one.id}" for one in targets if type(one.ctx) is ast.Store} | {"": ""}
        self._frame = _Frame(call or node, code) if has_frame and code else None
        try:
            self._clauses(node, node.generators, self._name(result, node), call)
        except _NeedsThunkError:
            del self.instructions[start:], self.loops[loops:]
            raise UnknownError from None
        finally:
            self._hidden, self._frame = {}, None
        self.emit("load", self._name(result, node), node)
        # Nothing else may keep the list alive.
        self.emit("constant", None, node)
        self.emit("store", self._name(result, node), node)

    def _clauses(self, node: Any, clauses: list[ast.comprehension], result: int, call: Any) -> None:
        head, next_turn, done, number = Label(), Label(), Label(), len(self.loops)
        self.loops.append(None)
        self._mark(head)
        self.emit("head", number, node)
        self.emit("next", done, node)
        self._store(clauses[0].target)
        for test in clauses[0].ifs:
            self._test(test, False, next_turn, node)
        if clauses[1:]:
            self._iterable(clauses[1].iter)
            self.emit("iterate", None, node)
            self._clauses(node, clauses[1:], result, call)
        elif call:
            self.expression(node.elt)
            frame, self._frame = self._frame, None
            for name, argument in (("load", result), ("swap", 2), ("operate", OPERATORS[ast.Add]), ("store", result)):
                self.emit(name, argument, call)
            self._frame = frame
        else:
            self.emit("load", result, node)
            self.emit("attribute", "append", node)
            self.expression(node.elt)
            self.emit("call", (1, (), False), node)
            self.emit("pop", None, node)
        self._mark(next_turn)
        self.emit("jump", head, node)
        self._mark(done)
        # No site has this place.
        self.loops[number] = node.lineno, 2**31, True, head.at, done.at

    def _choice(self, node: Any, lower_branch: Any = None) -> None:
        """Emit a conditional expression, or with a function that emits a block, an `if` statement."""
        other, done, lower_branch = Label(), Label(), lower_branch or self.expression
        self._test(node.test, False, other, node)
        lower_branch(node.body)
        if node.orelse:
            self.emit("jump", done, node)
        self._mark(other)
        lower_branch(node.orelse)
        self._mark(done)


_EXPRESSIONS: dict[type, Callable[[Expressions, Any], None]] = {
    ast.Attribute: Expressions._part,
    ast.BinOp: Expressions._binary,
    ast.BoolOp: Expressions._conditions,
    ast.Call: Expressions._call,
    ast.Compare: Expressions._compare,
    ast.Constant: lambda lowering, node: lowering.emit("constant", node.value, node),
    ast.IfExp: Expressions._choice,
    ast.List: Expressions._sequence,
    ast.ListComp: Expressions._comprehension,
    ast.Name: Expressions._load,
    ast.NamedExpr: Expressions._walrus,
    ast.Slice: Expressions._slice,
    ast.Subscript: Expressions._part,
    ast.Tuple: Expressions._sequence,
    ast.UnaryOp: Expressions._unary,
}
