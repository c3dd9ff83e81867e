"""Gives each loop of a rewritten tree a *site*, which counts its turns and may run the rest of them compiled.

    for x in items:      becomes     for x in site.over(items):
        body                             body
    else:                            else:
        rest                             if site.ended and site.left():
                                             if site.returns(): return site.value()
                                         else:
                                             rest

The test of a `while` becomes `(not site.armed or site.goes_on()) and test`. A site that has run a loop to its end makes
it look exhausted, and the `else` clause finishes a `break`, a `return` or a `StopIteration`.
"""

import ast
from typing import Any

from .expressions import Start, changed, check, member, placed
from .linking import SITE

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_LOOPS = (ast.For, ast.While)
_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)


def with_sites(statements: list[Any]) -> list[Any]:
    return _Sites().block(statements)


class _Sites:
    def __init__(self) -> None:
        # What has been met since the innermost loop began: the `return` statements, and one that plainly suspends.
        self._returns: list[ast.Return] = []
        self._suspends = False

    def block(self, statements: list[Any]) -> list[Any]:
        return [self._statement(statement) for statement in statements]

    def _statement(self, node: Any) -> Any:
        kind, fields = type(node), node.__dict__
        if "body" not in fields and kind is not ast.Match:
            if kind is ast.Return:
                self._returns.append(node)
            elif type(fields.get("value")) in _SUSPENDING:
                self._suspends = True
            return node
        if kind is ast.FunctionDef or kind is ast.AsyncFunctionDef:
            # What `__array__` returns needs a crossing of its own.
            return node if node.name == "__array__" else changed(node, body=with_sites(node.body))
        if kind not in _LOOPS:
            return changed(node, **{name: self.block(fields[name]) for name in _BLOCKS if fields.get(name)})
        outer, self._returns, self._suspends = (self._returns, self._suspends), [], False
        node = changed(node, body=self.block(node.body))
        returns, suspends = self._returns, self._suspends
        self._returns, self._suspends = outer[0] + returns, outer[1] or suspends
        node.orelse = self.block(node.orelse)
        return node if suspends else _with_site(node, returns)


def _with_site(node: Any, returns: list[ast.Return]) -> Any:
    site, place = f"{SITE}{node.lineno},{node.col_offset}", Start(node)
    if type(node) is ast.For:
        node.iter = check(site, "over", node.iter, node.iter)
    else:
        at = Start(node.test)
        is_idle = placed(ast.UnaryOp, at, op=ast.Not(), operand=member(site, "armed", at))
        goes_on = placed(ast.BoolOp, at, op=ast.Or(), values=[is_idle, check(site, "goes_on", at)])
        node.test = placed(ast.BoolOp, node.test, op=ast.And(), values=[goes_on, node.test])
    leaving: Any = placed(ast.Pass, place)
    if returns:
        # An asynchronous generator may have only a bare `return`.
        value = check(site, "value", place) if any(one.value for one in returns) else None
        body = [placed(ast.Return, place, value=value)]
        leaving = placed(ast.If, place, test=check(site, "returns", place), body=body, orelse=[])
    test = placed(ast.BoolOp, place, op=ast.And(), values=[member(site, "ended", place), check(site, "left", place)])
    node.orelse = [placed(ast.If, place, test=test, body=[leaving], orelse=node.orelse)]
    return node
