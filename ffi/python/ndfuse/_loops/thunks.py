"""A statement or an expression that has no instructions, as a function that Python runs in its place.

    with lock:                  def name():
        if done: break              nonlocal lock, done
                                    with lock:
                                        if done: return BREAKS

It has the name, the file and the positions of the code that it comes from, and it shares that code's variables.
"""

import _ast as ast
import copy
from types import CodeType
from typing import Any

from .._crossings.linking import constants_of, linked
from .._crossings.loading import FUTURE_FLAGS, quietly, tree_of
from .sources import Source, children, walk

BREAKS, CONTINUES = True, False
_REFUSED: dict[type, str] = {
    **dict.fromkeys((ast.For, ast.While), "it has a loop inside `with`, `try` or `match`"),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), "it defines a function or a class"),
    **dict.fromkeys((ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith), "it yields or awaits"),
    **dict.fromkeys((ast.Global, ast.Nonlocal, ast.AnnAssign), "it declares a variable"),
}
# These look at the frame that calls them, or start a debugger.
_REFLECTIVE = frozenset(("breakpoint", "dir", "eval", "exec", "locals", "set_trace", "super", "vars", "__class__", "*"))
_JUMPS = (ast.Break, ast.Continue, ast.Return)


class RefusedError(Exception):
    """The node cannot run outside its own frame."""


def is_mangled(name: str) -> bool:
    """Whether a class would change the name."""
    return name.startswith("__") and not name.endswith("__")


class Thunk:
    def __init__(self, source: Source, node: Any) -> None:
        self._source, self._node = source, node
        self.jumps: set[type] = set()
        names: dict[str, None] = {}
        for part in walk(node):
            if type(part) in _REFUSED or getattr(part, "is_async", False):
                raise RefusedError(_REFUSED.get(type(part), _REFUSED[ast.Await]))
            self.jumps |= {type(part)}.intersection(_JUMPS)
            name = next(filter(None, (getattr(part, key, None) for key in ("id", "asname", "name", "rest"))), "")
            for word in (name, getattr(part, "attr", ""), getattr(part, "arg", None) or ""):
                if word in _REFLECTIVE or is_mangled(word):
                    raise RefusedError(f"it uses '{word}'")
            names[name.partition(".")[0]] = None
        names.pop("", None)
        # All that it may read or write. Those in the frame come first.
        self._in_frame = [name for name in names if source.home(name)[0] != "global"]
        self.variables = [*self._in_frame, *(name for name in names if name not in self._in_frame)]

    def code(self) -> tuple[CodeType, list[int]]:
        """Return its code, and for each cell of its closure the position in `variables`."""
        import ast as trees

        from .._crossings.rewrite import rewritten

        node, model, inner = self._node, self._source.code, self._in_frame
        body: list[Any] = [ast.Return(node)] if isinstance(node, ast.expr) else [_with_returns(node)]
        body[:0] = [ast.Nonlocal(inner)] if inner else []
        body[:0] = [ast.Global(outer)] if (outer := self.variables[len(inner) :]) else []
        tree: Any = trees.parse(f"def _outer({', '.join(inner)}):\n def _thunk(): pass")
        for part in walk(tree):
            trees.copy_location(part, node)
        tree.body[0].body[0].body = [trees.copy_location(statement, node) for statement in body]
        # The rewrite goes by the module's imports.
        whole = tree_of(self._source.module)
        tree.body[:0] = [
            one
            for one in (whole.body if type(whole) is ast.Module else ())
            if type(one) in (ast.Import, ast.ImportFrom)
        ]
        flags = model.co_flags & FUTURE_FLAGS
        with quietly():
            plain = compile(tree, model.co_filename, "exec", flags, dont_inherit=True)
            module = compile(rewritten(tree, plain), model.co_filename, "exec", flags, dont_inherit=True)
        code = linked(self._renamed(module), self._renamed(plain), None)
        for _ in range(2):
            code = next(constant for constant in constants_of(code) if type(constant) is CodeType)
        return code, [self.variables.index(name) for name in code.co_freevars]

    def _renamed(self, code: CodeType) -> CodeType:
        model, (_, thunk, rest) = self._source.code, code.co_qualname.partition("._thunk")
        constants = tuple(self._renamed(one) if type(one) is CodeType else one for one in constants_of(code))
        if not thunk:
            return code.replace(co_consts=constants)
        name = model.co_qualname + rest if self._source.is_function or not rest else rest.removeprefix(".<locals>.")
        return code.replace(co_consts=constants, co_qualname=name, co_name=code.co_name if rest else model.co_name)


def _with_returns(node: Any) -> Any:
    """Return a copy of a statement in which each jump is a `return`."""
    import ast as trees

    if type(node) in _JUMPS:
        returned = [getattr(node, "value", None) or ast.Constant(None)]
        jump = ast.Constant(BREAKS if type(node) is ast.Break else CONTINUES)
        value = ast.Tuple(returned, ast.Load()) if type(node) is ast.Return else jump
        return trees.fix_missing_locations(trees.copy_location(ast.Return(value), node))
    if isinstance(node, ast.expr) or not any(children(node)):
        return node
    result = copy.copy(node)
    for name, value in vars(node).items():
        if type(value) is list:
            setattr(result, name, [_with_returns(item) if isinstance(item, ast.AST) else item for item in value])
    return result
