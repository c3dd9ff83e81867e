"""Whose time a sampled stack is: which line of the program, which installed package, and whether it was in NumPy."""

import ast
import functools
import linecache
import os
import sys
import warnings
from types import ModuleType
from typing import Any

import numpy

from .._ownership import Owner, owner_of_file

# The first and last line, and the first and last column.
Position = tuple[int, int, int, int]
# A file's innermost frame, and whether a large array of NumPy's is among its operands.
Frame = tuple[str, Position, bool]
# A file and line, a package, whether the time was in NumPy, and the seconds.
Booked = tuple[tuple[str, int] | None, str | None, bool, float]

_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign)


def booked(stacks: list[tuple[list[Frame], float]]) -> list[Booked]:
    """Each stack has its innermost frame first."""
    try:
        return [(*_whose(stack), seconds) for stack, seconds in stacks]
    finally:
        for cached in (_package_of, _globals_of, _nodes, _imports, _expressions):
            cached.cache_clear()


def _whose(stack: list[Frame]) -> tuple[tuple[str, int] | None, str | None, bool]:
    owners = _owners(stack)
    depth = owners.index(Owner.PROGRAM) if Owner.PROGRAM in owners else len(stack)
    line = (stack[depth][0], max(1, stack[depth][1][0])) if depth < len(stack) else None
    package = None
    for at, (file, position, has_large_operand) in enumerate(stack[:depth]):
        if owners[at] is Owner.LIBRARY and (package := _package_of(file)) != "numpy":
            is_innermost = all(owner is Owner.LIBRARY for owner in owners[:at])
            return line, package, is_innermost and has_large_operand and (at > 0 or _calls_numpy(file, position))
    # Ndfuse's outer frames, such as the runner's, only wait for the code that they called.
    return line, "ndfuse" if owners[0] is Owner.NDFUSE else package, False


def _owners(stack: list[Frame]) -> list[Owner | None]:
    """Source from a string is the program's if it is a prompt's, or if no file ran it, as with `-c`."""
    owners: list[Owner | None] = []
    for file, _, _ in reversed(stack):
        owner = owner_of_file(file)
        is_outermost = Owner.PROGRAM not in owners and Owner.LIBRARY not in owners
        if owner is None and (is_outermost or (file != "<string>" and file in linecache.cache)):
            owner = Owner.PROGRAM
        owners.append(owner)
    return owners[::-1]


@functools.cache
def _package_of(file: str) -> str:
    """Return the name by which an installed file's top package is imported."""
    if name := _globals_of(file).get("__name__"):
        return str(name).partition(".")[0]
    path = os.path.abspath(file)
    folders = [os.path.join(os.path.abspath(entry), "") for entry in sys.path if isinstance(entry, str)]
    folder = max(filter(path.startswith, folders), key=len, default=None)
    return (path.removeprefix(folder) if folder else os.path.basename(path)).partition(os.sep)[0].removesuffix(".py")


@functools.cache
def _globals_of(file: str) -> dict[str, Any]:
    # An attribute of a lazy module would load it.
    modules = (module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType))
    variables = (object.__getattribute__(module, "__dict__") for module in modules)
    return next((found for found in variables if found.get("__file__") == file), {})


@functools.cache
def _nodes(file: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError, RecursionError):
        return []


@functools.cache
def _imports(file: str) -> dict[str, str]:
    """Return the top package of each name that a file imports, in any scope."""
    return {
        (alias.asname or alias.name).partition(".")[0]: (getattr(node, "module", None) or alias.name).partition(".")[0]
        for node in _nodes(file)
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for alias in node.names
    }


@functools.cache
def _expressions(file: str) -> dict[tuple[Any, Any], list[ast.AST]]:
    """Return a file's operators, subscripts and calls, by where they end, with the outer ones first."""
    found: dict[tuple[Any, Any], list[ast.AST]] = {}
    for node in _nodes(file):
        if isinstance(node, (*_OPERATORS, ast.Subscript, ast.Call)):
            found.setdefault((node.end_lineno, node.end_col_offset), []).append(node)
    return found


def _calls_numpy(file: str, position: Position) -> bool:
    """Whether an instruction on an array is NumPy's, and not a call of the package's compiled code."""
    line, end_line, column, end_column = position
    nodes: list[Any] = _expressions(file).get((end_line, end_column), [])
    # The call of a method starts at the method's name, if that is on a later line than its object.
    exact = [node for node in nodes if (node.lineno, node.col_offset) == (line, column)]
    node = next(iter(exact or [node for node in nodes if isinstance(node, ast.Call)]), None)
    if isinstance(node, ast.Subscript):
        # An index with no slice is mostly that of one element, in a loop.
        return any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
    if not isinstance(node, ast.Call):
        return node is not None
    variables, callee = _globals_of(file), node.func
    root = callee
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name):
        value = variables.get(root.id)
        if value is not None and any(value is each for each in (numpy, *vars(numpy).values())):
            return True
        if root.id in _imports(file):
            return _imports(file)[root.id] == "numpy"
    # The object may be an array, or NumPy in a variable.
    return isinstance(callee, ast.Attribute) and (hasattr(numpy.ndarray, callee.attr) or callee.attr in vars(numpy))
