"""A copy of a function that sees traceable forms of its globals, and the record of which ones it read."""

import builtins
import dis
import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy

from .._native import Function
from .library import REPLACEMENTS
from .values import Untraceable, is_constant

_ABSENT: Any = object()
# What these hold never changes, and calling it has no effect but its result.
_PURE_MODULES = ("builtins", "math", "cmath", "operator", "_operator", "numpy", "ndfuse")


class Traceable:
    """A callable that a traced function sees as the plain function inside it."""

    __wrapped__: Callable[..., Any]


def is_fixed(value: Any) -> bool:
    """Return whether the object can never give another result."""
    if type(value) in (tuple, frozenset):
        return all(map(is_fixed, value))
    if isinstance(value, BuiltinFunctionType):
        # A method, such as `random.random`, has an object behind it.
        return isinstance(value.__self__, ModuleType) and value.__module__ in _PURE_MODULES
    if isinstance(value, type) or type(value) is type(numpy.where):
        return value.__module__ in _PURE_MODULES
    return value is None or is_constant(value) or isinstance(value, (str, bytes, range, numpy.ufunc, numpy.dtype))


@functools.lru_cache(maxsize=256)
def _outer_assignment(code: CodeType, outer: tuple[str, ...]) -> tuple[str, int | None] | None:
    """Return the name and line of an assignment to a global, or to one of these enclosing variables."""
    for step in dis.get_instructions(code):
        if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in outer):
            return step.argval, step.positions.lineno if step.positions else None
    inner = (each for each in code.co_consts if type(each) is CodeType)
    found = (_outer_assignment(each, tuple(name for name in outer if name in each.co_freevars)) for each in inner)
    return next(filter(None, found), None)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


class Scope:
    """Translates what a function reaches from outside, and tells later whether any of it may have changed."""

    def __init__(self) -> None:
        self._reads: list[tuple[Callable[[], Any], Any]] = []
        self._copies: dict[FunctionType, FunctionType] = {}
        self.is_volatile = False

    def is_current(self) -> bool:
        return all(read() is value for read, value in self._reads)

    def read(self, read: Callable[[], Any]) -> Any:
        value = read()
        self._reads.append((read, value))
        return value if value is _ABSENT else self.translate(value)

    def translate(self, value: Any) -> Any:
        while isinstance(value, (Traceable, Function)):
            value = value.__wrapped__
        if id(value) in REPLACEMENTS:
            return REPLACEMENTS[id(value)]
        if isinstance(value, ModuleType):
            return _Module(value, self)
        if isinstance(value, FunctionType) and not (value.__module__ or "").startswith("numpy"):
            return self._copies.get(value) or self._copy(value)
        if type(value) is MethodType and type(value.__func__) is FunctionType:
            return MethodType(self.translate(value.__func__), self.translate(value.__self__))
        if type(value) is tuple:
            return tuple(map(self.translate, value))
        if type(value) is functools.partial:
            keywords = {name: self.translate(each) for name, each in value.keywords.items()}
            return functools.partial(self.translate(value.func), *self.translate(value.args), **keywords)
        self.is_volatile |= not is_fixed(value)
        return value

    def _copy(self, function: FunctionType) -> FunctionType:
        code, cells = function.__code__, function.__closure__ or ()
        if assignment := _outer_assignment(code, code.co_freevars):
            name, line = assignment
            raise Untraceable(f"it assigns to `{name}`, which is outside it", code.co_filename, line)
        own_cells = tuple(CellType() for _ in cells)
        copy = FunctionType(code, _Globals(function.__globals__, self), function.__name__, None, own_cells)
        self._copies[function] = copy
        self._reads.append((lambda: function.__code__, code))
        for cell, own in zip(cells, own_cells, strict=True):
            if (contents := self.read(functools.partial(_contents, cell))) is not _ABSENT:
                own.cell_contents = contents
        copy.__defaults__ = self.read(lambda: function.__defaults__)
        keywords = function.__kwdefaults__ or {}
        copy.__kwdefaults__ = {name: self.read(functools.partial(keywords.get, name)) for name in keywords}
        # Its attributes are as free to change as a dict's items.
        self.is_volatile |= any(name != "__wrapped__" for name in vars(function))
        copy.__dict__ = vars(function)
        return copy


class _Globals(dict[str, Any]):
    """Python looks a name up through `__missing__` when a function's globals are not a plain dict."""

    def __init__(self, real: dict[str, Any], scope: Scope) -> None:
        def import_module(name: str, _: Any, *rest: Any) -> Any:
            return scope.translate(builtins.__import__(name, real, *rest))

        super().__init__(__name__=real.get("__name__"), __builtins__=vars(builtins) | {"__import__": import_module})
        self._real, self._scope = real, scope

    def __missing__(self, name: str) -> Any:
        real, built_in = self._real, vars(builtins)
        value = self._scope.read(lambda: real[name] if name in real else built_in.get(name, _ABSENT))
        if value is _ABSENT:
            raise KeyError(name)
        return self.setdefault(name, value)


class _Module:
    def __init__(self, module: ModuleType, scope: Scope) -> None:
        self.__module, self.__scope = module, scope

    def __getattr__(self, name: str) -> Any:
        getattr(self.__module, name)
        return vars(self).setdefault(name, self.__scope.read(functools.partial(getattr, self.__module, name, _ABSENT)))
