"""Runs a function along each of its paths, and merges what they return with selects."""

import dataclasses
import linecache
import traceback
from collections.abc import Callable
from typing import Any

import numpy

from .values import GRAPH, Graph, Untraceable, Value, identity_of, is_constant

MOST_PATHS = 512


@dataclasses.dataclass
class Trace:
    """A function as operations with no branch."""

    results: list[Any]
    dtypes: list[numpy.dtype[Any]]
    is_tuple: bool
    # Exceptions, each with a value that is true of the elements that raise it.
    failures: list[tuple[Value, Exception]]
    # The numbers of the values that every element computes.
    unconditional: set[int]


@dataclasses.dataclass
class _Path:
    branches: list[tuple[Value, bool]]
    returned: Any


def refusal(function: Any, error: BaseException) -> TypeError:
    """Return the error for what cannot be traced, which names the innermost line of the user's."""
    code = getattr(function, "__code__", None)
    place = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
    for frame, line in traceback.walk_tb(error.__traceback__):
        if (frame.f_globals.get("__name__") or "").partition(".")[0] not in ("ndfuse", "numpy"):
            place = (frame.f_code.co_filename, line)
    reason, *given = error.args
    file, line = given or place
    name, text = getattr(function, "__name__", "the function"), linecache.getline(file, line).strip()
    return TypeError(f"ndfuse.elementwise cannot trace `{name}`: {reason}\n  {file}, line {line}: {text}".rstrip(": "))


def explore(graph: Graph, call: Callable[[], Any]) -> Trace:
    token = GRAPH.set(graph)
    try:
        return _explore(graph, call)
    finally:
        GRAPH.reset(token)


def _explore(graph: Graph, call: Callable[[], Any]) -> Trace:
    paths: list[_Path] = []
    failures: list[tuple[Value, Exception]] = []
    unconditional: set[int] | None = None
    choices: list[bool] = []
    for _ in range(MOST_PATHS):
        graph.start_path(choices)
        try:
            returned = call()
        except (ArithmeticError, AssertionError, LookupError, RuntimeError, ValueError) as error:
            # It is the function's own, and counts only if an element takes this path.
            if not graph.decided or isinstance(error, RecursionError):
                raise
            failures.append((graph.on_this_path(), error))
        else:
            paths.append(_Path(list(graph.decided.values()), _checked(returned)))
        unconditional = graph.visited if unconditional is None else unconditional & graph.visited
        if len(graph.decided) < len(choices):
            raise Untraceable("it takes other branches when it is run again")
        while choices and not choices[-1]:
            choices.pop()
        if not choices:
            break
        choices[-1] = False
    else:
        advice = "Each `if` in a row doubles them; `ndfuse.where(condition, x, y)`, `min` and `max` add none"
        raise Untraceable(f"it has more than {MOST_PATHS} paths. {advice}")
    if not paths:
        raise failures[0][1]
    if len({len(path.returned) if type(path.returned) is tuple else None for path in paths}) > 1:
        raise Untraceable("its paths return different numbers of values")
    is_tuple = type(paths[0].returned) is tuple
    columns = list(zip(*(path.returned if is_tuple else (path.returned,) for path in paths), strict=True))
    dtypes = [numpy.result_type(*map(_dtype_or_weak, column)) for column in columns]
    graph.start_path([])
    results = [_merge(graph, paths, column, dtype) for column, dtype in zip(columns, dtypes, strict=True)]
    return Trace(results, dtypes, is_tuple, failures, unconditional)


def _dtype_or_weak(value: Any) -> Any:
    return value.dtype if type(value) is Value else value


def _checked(returned: Any) -> Any:
    values = returned if isinstance(returned, tuple) and returned else (returned,)
    for value in values:
        if type(value) is not Value and not is_constant(value):
            found = "nothing" if value is None else f"a {type(value).__name__}"
            raise Untraceable(f"it must return a number or a tuple of numbers, but one path returns {found}")
    return tuple(returned) if values is returned else returned


def _merge(graph: Graph, paths: list[_Path], values: tuple[Any, ...], dtype: numpy.dtype[Any]) -> Any:
    """Return one value that has, for each element, that of its path. The paths come in the order of a walk."""
    # Each entry is the depth at which a group of paths parts from the one before it, and their merged value.
    stack: list[tuple[int, Value | None, Any]] = []

    def join_deeper_than(depth: int) -> None:
        while len(stack) > 1 and stack[-1][0] > depth:
            (_, condition, if_false), (start, earlier, if_true) = stack.pop(), stack.pop()
            is_same = identity_of(if_true) == identity_of(if_false)
            stack.append(
                (start, earlier, if_true if is_same else graph.apply(numpy.where, condition, if_true, if_false))
            )

    for at, (path, value) in enumerate(zip(paths, values, strict=True)):
        depth = -1
        if at:
            pairs = enumerate(zip(paths[at - 1].branches, path.branches, strict=False))
            depth = next(depth for depth, (earlier, own) in pairs if earlier[1] != own[1])
        join_deeper_than(depth)
        typed = value.astype(dtype) if type(value) is Value else dtype.type(value)
        stack.append((depth, path.branches[depth][0] if at else None, typed))
    join_deeper_than(-1)
    return stack[0][2]
