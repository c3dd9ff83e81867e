"""Rewrites a module's syntax tree so that its statements make their crossings.

    table[key] = x     becomes     if guard.armed: guard.target(table)[key] = x
                                   else:           table[key] = x

It adds no name, and each new node has the place of the one that it comes from. It adds no `try` either,
which would change the line that a frame is left at.
"""

import ast
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from .expressions import (
    Expressions,
    Forms,
    Start,
    changed,
    check,
    constant,
    is_plain_iterable,
    member,
    placed,
)
from .hooks import with_sites
from .linking import nested
from .operators import IN_PLACE, OPERATORS

# A longer body is not copied, since that slows the rewrite more than it saves.
_MOST_REGION_GUARDS = 24


def rewritten(tree: Any, code: CodeType) -> Any:
    """Return a new tree for a module, an expression or an interactive statement, which compiles to `code`."""
    if type(tree) is ast.Expression:
        return changed(tree, body=Expressions({}, set()).guarded(tree.body))
    return changed(tree, body=with_sites(_Statements(Expressions(*_imported_names(tree, code))).block(tree.body)))


def _imported_names(tree: Any, code: CodeType) -> tuple[dict[str, str], set[str]]:
    """Return the packages of the modules that a file imports at its top level, by name, and its names for NumPy's.

    A name that some function has as a variable is left out.
    """
    modules: dict[str, str] = {}
    numpys: set[str] = set()
    variables = {name for one in nested(code) for name in (*one.co_varnames, *one.co_cellvars)}
    for node in tree.body:
        for alias in node.names if type(node) in (ast.Import, ast.ImportFrom) else ():
            package = (alias.name if type(node) is ast.Import else node.module or "").partition(".")[0]
            if (name := alias.asname or alias.name.partition(".")[0]) not in variables:
                modules |= {name: package} if type(node) is ast.Import else {}
                numpys |= {name} if package == "numpy" else set()
    return modules, numpys


def _names_in(handlers: list[ast.ExceptHandler]) -> set[str]:
    kinds = (handler.type or ast.Name("BaseException", ast.Load()) for handler in handlers)
    return {node.id for kind in kinds for node in ast.walk(kind) if type(node) is ast.Name}


class _Exits(NamedTuple):
    """The guards' methods that must be called where control leaves the present block, for each way out."""

    end: tuple[str, ...] = ()
    on_continue: tuple[str, ...] = ()
    on_break: tuple[str, ...] = ()
    on_return: tuple[str, ...] = ()

    def after(self, method: str) -> "_Exits":
        """Return those of an inner block, whose every way out calls this method first."""
        return _Exits(*((method, *(other for other in methods if other != method)) for methods in self))


class _Statements:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._exits = _Exits()
        self._function = ""

    def block(self, statements: list[Any], exits: _Exits | None = None, place: Any = None) -> list[Any]:
        """Rewrite a block. If it is empty, as a missing `else` is, its exit gets the line of `place`."""
        outer, exits, result = self._exits, exits or self._exits, []
        inner = exits._replace(end=())
        for statement in statements:
            kind, self._exits = type(statement), exits if statement is statements[-1] else inner
            result += _REWRITES.get(kind, _same)(self, statement)
            if kind not in _HANDLE_THEIR_EXITS:
                result += self._calls(self._exits.end, statement)
        self._exits = outer
        return result if statements or place is None else self._calls(exits.end, place)

    def _region(self, statements: list[Any], exits: _Exits, *, may_call: bool) -> list[Any]:
        """Rewrite the body of a loop or a function, with one guard for all of it if it can have one."""
        expressions = self._expressions
        expressions.region, expressions.has_called = [], False
        body = self.block(statements, exits)
        inside, expressions.region = expressions.region or [], None
        if not 1 < len(inside) <= _MOST_REGION_GUARDS or (expressions.has_called and not may_call):
            return body
        outer, place = expressions.begin(), Start(statements[0])
        test = member(",".join([expressions.guard, *inside]), "armed", place)
        expressions.end(outer)
        # The plain copy comes first, where its jumps are short.
        return [
            placed(
                ast.If, place, test=placed(ast.UnaryOp, place, op=ast.Not(), operand=test), body=statements, orelse=body
            )
        ]

    def _calls(self, methods: tuple[str, ...], model: Any) -> list[Any]:
        if not methods:
            return []
        outer, place = self._expressions.begin(), Start(model)
        guard, test = self._expressions.guard, self._expressions.test(place)
        self._expressions.end(outer)
        calls = [
            placed(ast.Expr, place, value=check(guard, method, place, constant(None, place))) for method in methods
        ]
        return [placed(ast.If, place, test=test, body=calls, orelse=[])]

    def _guarded(self, node: Any, rewrite: Callable[[Any], Forms]) -> list[Any]:
        expressions = self._expressions
        outer = expressions.begin()
        checked, plain = rewrite(node)
        if checked is not plain:
            checked = placed(ast.If, node, test=expressions.test(node), body=[checked], orelse=[plain])
        expressions.end(outer)
        return [checked]

    def _simple(self, node: Any) -> list[Any]:
        return self._guarded(node, self._expressions.forms)

    def _assign(self, node: ast.Assign) -> list[Any]:
        expressions = self._expressions

        def rewrite(node: ast.Assign) -> Forms:
            unpacks = any(type(target) in (ast.Tuple, ast.List) for target in node.targets)
            value = (expressions.used if unpacks else expressions.forms)(node.value)
            targets = expressions.all_forms(node.targets)
            checked, plain = (changed(node, targets=targets[at], value=value[at]) for at in (0, 1))
            return plain if value[0] is value[1] and targets[0] is targets[1] else checked, plain

        return self._guarded(node, rewrite)

    def _update(self, node: ast.AugAssign) -> list[Any]:
        expressions, operator = self._expressions, constant(OPERATORS[type(node.op)] + IN_PLACE, node)

        def rewrite(node: ast.AugAssign) -> Forms:
            # Python extends a string in place only in the plain form, which a library call must not keep it from.
            may_be_text = type(node.op) is ast.Add and type(node.value) in (ast.Call, ast.JoinedStr)
            value = (expressions.guarded(node.value),) * 2 if may_be_text else expressions.forms(node.value)
            if type(node.target) is ast.Name:
                result = check(
                    expressions.guard, "operate", node, operator, changed(node.target, ctx=ast.Load()), value[0]
                )
                return placed(ast.Assign, node, targets=[node.target], value=result, type_comment=None), changed(
                    node, value=value[1]
                )
            checked, plain = expressions.receiver(node.target, "updated", operator)
            return changed(node, target=checked, op=ast.Add(), value=value[0]), changed(
                node, target=plain, value=value[1]
            )

        return self._guarded(node, rewrite)

    def _target(self, node: Any) -> Any:
        """Return a target that cannot be written twice, with a guard for each of its parts."""
        kind, expressions = type(node), self._expressions
        if kind is ast.Tuple or kind is ast.List:
            return changed(node, elts=[self._target(item) for item in node.elts])
        if kind is ast.Attribute or kind is ast.Subscript:
            return changed(
                node, value=expressions.guarded(node.value, lambda value: expressions.through("target", value))
            )
        return node

    def _annotated(self, node: ast.AnnAssign) -> list[Any]:
        target = self._target(node.target) if node.value else node.target
        return [changed(node, target=target, value=self._expressions.guarded(node.value))]

    def _return(self, node: ast.Return) -> list[Any]:
        expressions, methods = self._expressions, self._exits.on_return
        if not node.value:
            return [*self._calls(methods, node), node]

        def rewrite(value: Any) -> Forms:
            checked, plain = expressions.forms(value)
            for method in methods:
                checked = check(expressions.guard, method, value, checked)
            return checked, plain

        value = expressions.guarded(node.value, rewrite)
        # NumPy refuses any other array than its own from `__array__`, whoever asks.
        return [changed(node, value=expressions.always("exported", value) if self._function == "__array__" else value)]

    def _raise(self, node: ast.Raise) -> list[Any]:
        # A region need not wait for an error before it disarms.
        region, self._expressions.region = self._expressions.region, []
        result = [*self._calls(("finished",), node), *self._simple(node)]
        self._expressions.region = self._expressions.region and region
        return result

    def _assert(self, node: ast.Assert) -> list[Any]:
        expressions = self._expressions
        return [changed(node, test=expressions.guarded(node.test, expressions.used), msg=expressions.guarded(node.msg))]

    def _if(self, node: ast.If) -> list[Any]:
        test = self._expressions.guarded(node.test, self._expressions.used)
        return [changed(node, test=test, body=self.block(node.body), orelse=self.block(node.orelse, place=node))]

    def _loop(self, node: Any, after_each_turn: tuple[str, ...]) -> dict[str, Any]:
        exits = _Exits(after_each_turn, after_each_turn, self._exits.end, self._exits.on_return)
        # A callee may start held work, which only a guard that is read after the call can tell.
        body = self._region(node.body, exits, may_call=not after_each_turn)
        return {"body": body, "orelse": self.block(node.orelse, place=node)}

    def _while(self, node: ast.While) -> list[Any]:
        return [
            changed(node, test=self._expressions.guarded(node.test, self._expressions.used), **self._loop(node, ()))
        ]

    def _for(self, node: ast.For) -> list[Any]:
        items = self._expressions.guarded(node.iter, self._expressions.used)
        # A library's iterator must find no held work pending.
        blocks = self._loop(node, () if is_plain_iterable(node.iter) else ("finished",))
        return [changed(node, target=self._target(node.target), iter=items, **blocks)]

    def _jump(self, node: ast.Break | ast.Continue) -> list[Any]:
        return [*self._calls(self._exits.on_break if type(node) is ast.Break else self._exits.on_continue, node), node]

    def _with(self, node: ast.With) -> list[Any]:
        expressions = self._expressions
        items = [
            changed(
                item,
                context_expr=expressions.guarded(item.context_expr, expressions.used),
                optional_vars=self._target(item.optional_vars),
            )
            for item in node.items
        ]
        return [changed(node, items=items, body=self.block(node.body, self._exits.after("finished")))]

    def _try(self, node: ast.Try) -> list[Any]:
        # A copy of a `try` would give a tracer other lines.
        self._expressions.region = None
        caught, exits, before = _names_in(node.handlers), self._exits, []
        if caught & {"MemoryError", "Exception", "BaseException"}:
            method = "allocated" if "MemoryError" in caught else "large_allocated"
            exits, before = exits.after(method), self._calls((method,), node)
        # A `finally` block also runs on the way out of a `return`.
        last = self._exits._replace(end=tuple(dict.fromkeys((*self._exits.end, "finished"))))
        blocks = {
            "body": self.block(node.body, exits),
            "handlers": [changed(handler, body=self.block(handler.body)) for handler in node.handlers],
            "orelse": self.block(node.orelse),
            "finalbody": self.block(node.finalbody, last),
        }
        return [*before, changed(node, **blocks)]

    def _match(self, node: ast.Match) -> list[Any]:
        guarded, used = self._expressions.guarded, self._expressions.used
        cases = [changed(case, guard=guarded(case.guard, used), body=self.block(case.body)) for case in node.cases]
        # No case may match.
        return [*self._calls(self._exits.end, node), changed(node, subject=guarded(node.subject, used), cases=cases)]

    def _define(self, node: ast.FunctionDef) -> list[Any]:
        expressions = self._expressions
        decorators, parameters = (
            [expressions.guarded(one) for one in node.decorator_list],
            expressions.parameters(node.args),
        )
        start = int(ast.get_docstring(node, clean=False) is not None)
        while start < len(node.body) and type(node.body[start]) in (ast.Global, ast.Nonlocal):
            start += 1
        outer, self._function = self._function, node.name
        exits = _Exits(end=("result",), on_return=("result",))
        body = node.body[:start] + self._region(node.body[start:], exits, may_call=True)
        self._function = outer
        return [changed(node, decorator_list=decorators, args=parameters, body=body)]

    def _class(self, node: ast.ClassDef) -> list[Any]:
        self._expressions.region = None
        decorators = [self._expressions.guarded(one) for one in node.decorator_list]
        return [changed(node, decorator_list=decorators, body=self.block(node.body, _Exits()))]

    def _declare(self, node: ast.Global | ast.Nonlocal) -> list[Any]:
        # Python refuses a declaration that follows a use of its name, as one in a copy would.
        self._expressions.region = None
        return [node]


def _same(_: _Statements, node: Any) -> list[Any]:
    return [node]


_REWRITES: dict[type, Callable[[_Statements, Any], list[Any]]] = {
    ast.AnnAssign: _Statements._annotated,
    ast.Assert: _Statements._assert,
    ast.Assign: _Statements._assign,
    ast.AsyncFor: _Statements._for,
    ast.AsyncFunctionDef: _Statements._define,
    ast.AsyncWith: _Statements._with,
    ast.AugAssign: _Statements._update,
    ast.Break: _Statements._jump,
    ast.ClassDef: _Statements._class,
    ast.Continue: _Statements._jump,
    ast.Delete: _Statements._simple,
    ast.Expr: _Statements._simple,
    ast.For: _Statements._for,
    ast.FunctionDef: _Statements._define,
    ast.Global: _Statements._declare,
    ast.If: _Statements._if,
    ast.Match: _Statements._match,
    ast.Nonlocal: _Statements._declare,
    ast.Raise: _Statements._raise,
    ast.Return: _Statements._return,
    ast.Try: _Statements._try,
    ast.TryStar: _Statements._try,
    ast.While: _Statements._while,
    ast.With: _Statements._with,
}
# These never reach the end of their block, or reach it through blocks of their own.
_HANDLE_THEIR_EXITS = {
    *(ast.Break, ast.Continue, ast.Raise, ast.Return, ast.If, ast.Match, ast.Try, ast.TryStar),
    *(ast.While, ast.For, ast.AsyncFor, ast.With, ast.AsyncWith),
}
