"""Rewrites an expression into two forms: one that checks wherever it may meet foreign code, and a plain one.

    table[key] * 2   checked:  guard.operate(MULTIPLY, guard.owner(table)[key], 2)

The guard's methods are in `src/crossing/guard.rs`. A part that may be skipped, such as the right side of `and`, has a
guard of its own in both forms, since a guard can vouch only for checks that have run. No node that is given is changed.
"""

import ast
from collections.abc import Callable
from typing import Any, TypeVar

from .linking import GUARD
from .operators import ADDITIONS, OPERATORS

_Node = TypeVar("_Node", bound=ast.AST)
# The checked form and the plain one. They are one object if there is nothing to check.
Forms = tuple[Any, Any]

_LOAD = ast.Load()
_LITERALS = (ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.JoinedStr, ast.ListComp, ast.Lambda)


def changed(node: _Node, /, **fields: Any) -> _Node:
    """Return a copy of the node with these fields."""
    copy = node.__class__.__new__(node.__class__)
    copy.__dict__ = {**node.__dict__, **fields}
    return copy


def placed(kind: type[_Node], model: Any, /, **fields: Any) -> _Node:
    """Return a new node at the place of `model`, so that tracebacks and tracers see the program's own places."""
    node = kind.__new__(kind)
    fields["lineno"], fields["col_offset"] = model.lineno, model.col_offset
    fields["end_lineno"], fields["end_col_offset"] = model.end_lineno, model.end_col_offset
    node.__dict__ = fields
    return node


class Start:
    """The place where a node starts. Python gives an attribute the line on which it ends."""

    def __init__(self, node: Any) -> None:
        self.lineno = self.end_lineno = node.lineno
        self.col_offset = self.end_col_offset = node.col_offset


def member(guard: str, name: str, model: Any) -> ast.Attribute:
    start = Start(model)
    return placed(ast.Attribute, start, value=placed(ast.Constant, start, value=guard, kind=None), attr=name, ctx=_LOAD)


def check(guard: str, name: str, model: Any, *arguments: Any) -> ast.Call:
    return placed(ast.Call, model, func=member(guard, name, model), args=list(arguments), keywords=[])


def constant(value: Any, model: Any) -> ast.Constant:
    return placed(ast.Constant, model, value=value, kind=None)


def is_plain_iterable(node: Any) -> bool:
    """Whether iterating over it surely runs no foreign code."""
    return isinstance(node, _LITERALS) or (type(node) is ast.Call and getattr(node.func, "id", None) == "range")


def _is_constant(node: Any) -> bool:
    kind = type(node)
    if kind is ast.BinOp:
        return _is_constant(node.right) and _is_constant(node.left)
    return kind is ast.Constant or (kind is ast.UnaryOp and _is_constant(node.operand))


def _root(node: Any) -> str | None:
    """Return the `a` of `a.b.c`."""
    while type(node) is ast.Attribute:
        node = node.value
    return node.id if type(node) is ast.Name else None


class Expressions:
    def __init__(self, modules: dict[str, str], numpys: set[str]) -> None:
        # The names that only imports bind: those of modules, with the package of each, and those from NumPy.
        self._modules, self._numpys = modules, numpys
        self._count = 0
        self.guard = GUARD
        # The guards since a region began. `None` if its code has a part that needs the rewrite even when disarmed.
        self.region: list[str] | None = None
        self.has_called = False

    def begin(self) -> str:
        """Start a new guard, and return what `end` needs to go back to the present one."""
        outer = self.guard
        self._count += 1
        self.guard = f"{GUARD}{self._count}"
        return outer

    def end(self, outer: str) -> None:
        self.guard = outer

    def test(self, model: Any) -> ast.Attribute:
        """Return the expression that says whether the present guard is armed."""
        if self.region is not None:
            self.region.append(self.guard.removeprefix(GUARD))
        return member(self.guard, "armed", model)

    def always(self, name: str, node: Any) -> ast.Call:
        """Return a check that has no guard."""
        self.region = None
        return check(GUARD, name, node, node)

    def guarded(self, node: Any, rewrite: Callable[[Any], Forms] | None = None) -> Any:
        """Return one expression that chooses between the two forms."""
        if node is None:
            return None
        outer = self.begin()
        checked, plain = (rewrite or self.forms)(node)
        if checked is not plain:
            checked = placed(ast.IfExp, node, test=self.test(node), body=checked, orelse=plain)
        self.end(outer)
        return checked

    def forms(self, node: Any) -> Forms:
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant or node is None:
            return node, node
        return _REWRITES.get(kind, Expressions._generic)(self, node)

    def all_forms(self, nodes: list[Any]) -> Forms:
        pairs = [self.forms(node) for node in nodes]
        plain = [pair[1] for pair in pairs]
        return (plain if all(pair[0] is pair[1] for pair in pairs) else [pair[0] for pair in pairs]), plain

    def _generic(self, node: Any) -> Forms:
        checked, plain, differs = {}, {}, False
        for name in node._fields:
            value = getattr(node, name, None)
            if type(value) is list:
                checked[name], plain[name] = self.all_forms(value)
            elif isinstance(value, ast.expr):
                checked[name], plain[name] = self.forms(value)
            else:
                continue
            differs |= checked[name] is not plain[name]
        result = changed(node, **plain)
        return changed(node, **checked) if differs else result, result

    def through(self, name: str, node: Any) -> Forms:
        """Return the forms of a value that passes through this method of the guard."""
        checked, plain = self.forms(node)
        return check(self.guard, name, node, checked), plain

    def used(self, node: Any) -> Forms:
        """Return the forms of a value that Python itself tests, formats, unpacks or iterates over."""
        kind = type(node)
        if kind is ast.BoolOp:
            return self._conditions(node, self.used)
        if kind is ast.Compare or kind in _LITERALS or (kind is ast.UnaryOp and type(node.op) is ast.Not):
            return self.forms(node)
        return self.through("used", node)

    def result(self, node: Any) -> Forms:
        """Return the forms of a value that goes to the caller, which may be a library."""
        return self.through("result", node)

    def finished(self, node: Any) -> Forms:
        return self.through("finished", node)

    def _operate(self, node: Any, operator: Any, *operands: Any) -> ast.Call:
        return check(self.guard, "operate", node, constant(OPERATORS[type(operator)], node), *operands)

    def _binary(self, node: ast.BinOp) -> Forms:
        if _is_constant(node):
            return node, node
        left, right = self.forms(node.left), self.forms(node.right)
        return self._operate(node, node.op, left[0], right[0]), changed(node, left=left[1], right=right[1])

    def _unary(self, node: ast.UnaryOp) -> Forms:
        if type(node.op) is ast.Not:
            return self._with(node, "operand", self.used(node.operand))
        if _is_constant(node):
            return node, node
        checked, plain = self.forms(node.operand)
        return self._operate(node, node.op, checked), changed(node, operand=plain)

    def _compare(self, node: ast.Compare) -> Forms:
        operator, operands = node.ops[0], [node.left, *node.comparators]
        names = [getattr(operand, "attr", None) for operand in operands]
        if len(operands) > 2:
            pairs = [self.used(operand) for operand in operands]
        elif type(operator) in (ast.Is, ast.IsNot):
            is_simple = ast.Constant in map(type, operands)
            pairs = [self.forms(operand) if is_simple else self.through("identity", operand) for operand in operands]
        elif "__module__" in names and "__name__" in names:
            # `type(x).__module__ == np.__name__` asks whether a value is NumPy's.
            pairs = [(self.always("module_name", self.guarded(operand)),) * 2 for operand in operands]
        else:
            left, right = map(self.forms, operands)
            return self._operate(node, operator, left[0], right[0]), changed(node, left=left[1], comparators=[right[1]])
        checked, plain = (changed(node, left=first, comparators=rest) for first, *rest in zip(*pairs, strict=True))
        return plain if all(pair[0] is pair[1] for pair in pairs) else checked, plain

    def _conditions(self, node: ast.BoolOp, last: Callable[[Any], Forms] | None = None) -> Forms:
        values = [self.guarded(value, self.used) for value in node.values[:-1]]
        result = changed(node, values=[*values, self.guarded(node.values[-1], last)])
        return result, result

    def _choice(self, node: ast.IfExp) -> Forms:
        test = self.guarded(node.test, self.used)
        result = changed(node, test=test, body=self.guarded(node.body), orelse=self.guarded(node.orelse))
        return result, result

    def parameters(self, node: ast.arguments) -> ast.arguments:
        defaults, by_name = ([self.guarded(value) for value in values] for values in (node.defaults, node.kw_defaults))
        return changed(node, defaults=defaults, kw_defaults=by_name)

    def _lambda(self, node: ast.Lambda) -> Forms:
        self.region = None
        result = changed(node, args=self.parameters(node.args), body=self.guarded(node.body, self.result))
        return result, result

    def _comprehension(self, node: Any) -> Forms:
        self.region = None
        loops = [
            changed(
                loop,
                iter=self.guarded(loop.iter, self.used),
                ifs=[self.guarded(test, self.used) for test in loop.ifs],
            )
            for loop in node.generators
        ]
        # A library's iterator may write the next item over the last, of which the element is still to be computed.
        is_plain = all(is_plain_iterable(loop.iter) for loop in node.generators)
        last = self.forms if is_plain else self.finished
        if type(node) is ast.DictComp:
            result = changed(node, generators=loops, key=self.guarded(node.key), value=self.guarded(node.value, last))
        else:
            is_lazy = type(node) is ast.GeneratorExp and type(node.elt) is not ast.Starred
            element = self.guarded(
                node.elt, self._yielded if is_lazy and not is_plain else self.result if is_lazy else last
            )
            result = changed(node, generators=loops, elt=element)
        return result, result

    def _yielded(self, node: Any) -> Forms:
        checked, plain = self.finished(node)
        return check(self.guard, "result", node, checked), plain

    @staticmethod
    def _with(node: Any, field: str, forms: Forms) -> Forms:
        plain = changed(node, **{field: forms[1]})
        return plain if forms[0] is forms[1] else changed(node, **{field: forms[0]}), plain

    def _yield(self, node: ast.Yield) -> Forms:
        return self._with(node, "value", self.through("result", node.value or constant(None, node)))

    def _wait(self, node: ast.Await | ast.YieldFrom) -> Forms:
        return self._with(node, "value", self.finished(node.value))

    def _formatted(self, node: ast.FormattedValue) -> Forms:
        return self._with(changed(node, format_spec=self._specification(node)), "value", self.used(node.value))

    def _specification(self, node: ast.FormattedValue) -> Any:
        """A format's specification must stay a joined string, so each of its parts is guarded by itself."""
        joined: Any = node.format_spec
        if not hasattr(joined, "values"):
            return joined
        parts = [
            part if type(part) is ast.Constant else changed(part, value=self.guarded(part.value))
            for part in joined.values
        ]
        return changed(joined, values=parts)

    def _starred(self, node: ast.Starred) -> Forms:
        return self._with(node, "value", (self.used if type(node.ctx) is ast.Load else self.forms)(node.value))

    def receiver(self, node: Any, name: str, *before: Any) -> Forms:
        """Return the forms of an attribute or a subscript whose receiver passes through this method of the guard."""
        checked, plain = self.forms(node.value)
        checked = check(self.guard, name, node.value, *before, checked)
        if type(node) is ast.Attribute:
            return changed(node, value=checked), changed(node, value=plain)
        key = self.forms(node.slice)
        return changed(node, value=checked, slice=key[0]), changed(node, value=plain, slice=key[1])

    def _of_numpy(self, node: Any) -> Any:
        """Return a dotted name that begins with NumPy's, and that may go on with one of ndfuse's additions."""
        if type(node) is not ast.Attribute:
            return node
        value = self._of_numpy(node.value)
        return changed(node, value=self.always("extended", value) if node.attr in ADDITIONS else value)

    def _of_module(self, node: ast.Attribute) -> Any:
        """Return the attribute if it is surely a module's own, so that loading it needs no check."""
        root = _root(node)
        if node.attr in ADDITIONS and (root in ("np", "numpy") or root in self._numpys):
            return self._of_numpy(node)
        return node if type(node.value) is ast.Name and root in self._modules else None

    def _attribute(self, node: ast.Attribute) -> Forms:
        if type(node.ctx) is not ast.Load:
            return self.receiver(node, "target")
        result = self._of_module(node)
        return (result, result) if result else self.receiver(node, "owner")

    def _subscript(self, node: ast.Subscript) -> Forms:
        return self.receiver(node, "owner" if type(node.ctx) is ast.Load else "target")

    def _call(self, node: ast.Call) -> Forms:
        function, self.has_called = node.func, True
        if _root(function) in self._numpys:
            # This check is sure to be needed, and must not keep the statement's others armed.
            callee = (self.always("callee", self._of_numpy(function)),) * 2
        elif type(function) is ast.Attribute and not self._of_module(function):
            callee = self.receiver(function, "methods")
        else:
            callee = self.through("callee", function)
        arguments, keywords = self.all_forms(node.args), self.all_forms(node.keywords)
        checked, plain = (changed(node, func=callee[at], args=arguments[at], keywords=keywords[at]) for at in (0, 1))
        if all(pair[0] is pair[1] for pair in (callee, arguments, keywords)):
            return plain, plain
        if type(function) is ast.Name and function.id == "type":
            plain = self.always("apparent", plain)
        return checked, plain


_REWRITES: dict[type, Callable[[Expressions, Any], Forms]] = {
    ast.Attribute: Expressions._attribute,
    ast.Await: Expressions._wait,
    ast.BinOp: Expressions._binary,
    ast.BoolOp: Expressions._conditions,
    ast.Call: Expressions._call,
    ast.Compare: Expressions._compare,
    ast.DictComp: Expressions._comprehension,
    ast.FormattedValue: Expressions._formatted,
    ast.GeneratorExp: Expressions._comprehension,
    ast.IfExp: Expressions._choice,
    ast.Lambda: Expressions._lambda,
    ast.ListComp: Expressions._comprehension,
    ast.SetComp: Expressions._comprehension,
    ast.Starred: Expressions._starred,
    ast.Subscript: Expressions._subscript,
    ast.UnaryOp: Expressions._unary,
    ast.Yield: Expressions._yield,
    ast.YieldFrom: Expressions._wait,
}
