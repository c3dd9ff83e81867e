"""Gives crossings to the program's code as it is about to run.

Modules, scripts, notebook cells and pytest's test files all reach `exec` or `eval` as code that Python has compiled
as usual. So `.pyc` files stay Python's own, and whatever rewrote the tree before is kept.
"""

import __future__

import builtins
import collections
import contextlib
import functools
import gc
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any

from .._native import adopt_all_arrays, hook_builtins
from .._ownership import Owner, owner_of_file
from . import cache, policy
from .linking import Module, has_crossings, linked, nested

_compile = builtins.compile
FUTURE_FLAGS = sum(getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))
_IS_FUNCTION, _IS_COROUTINE = 0x1, 0x80  # `inspect.CO_OPTIMIZED` and `CO_COROUTINE`
_ONLY_AST, _TOP_LEVEL_AWAIT = 0x400, 0x2000  # `ast.PyCF_ONLY_AST` and `PyCF_ALLOW_TOP_LEVEL_AWAIT`
_IMPORTERS = ("<frozen importlib.", "<frozen zipimport>", "<frozen runpy>")

# The latest code that may be the program's, each with its source or tree, its mode and its level of optimisation.
_compiled: collections.deque[tuple[CodeType, Any, str, int]] = collections.deque(maxlen=64)
# Functions that compile a module's file again as its loader did, given the module's variables.
recompilers: list[Callable[[str, Mapping[str, Any]], object]] = []
# What to call when code from a file of this name has run.
afterwards: dict[str, Callable[[], object]] = {}


def install() -> None:
    hook_builtins(_remember, _running)


def _remember(code: Any, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> None:
    if type(code) is CodeType and owner_of_file(code.co_filename) in (Owner.PROGRAM, None):
        given = dict(
            zip(("source", "filename", "mode", "flags", "dont_inherit", "optimize"), arguments, strict=False)
        ) | (keywords or {})
        _compiled.append((code, given["source"], given["mode"], given.get("optimize", -1)))


def _running(arguments: tuple[Any, ...], is_eval: bool) -> tuple[CodeType, Callable[[], object] | None] | None:
    source, frame = arguments[0] if arguments else None, sys._getframe().f_back
    if frame is None:
        return None
    code = None
    if type(source) is CodeType:
        variables = arguments[1] if len(arguments) > 1 and isinstance(arguments[1], dict) else frame.f_globals
        if not source.co_flags & _IS_FUNCTION and not has_crossings(source) and _is_programs(source, variables, frame):
            code = with_crossings(source, variables)
            if not policy.stands_for_numpy and imports_numpy(source):
                adopt_all_arrays(False)
    elif type(source) in (str, bytes) and has_crossings(frame.f_code):
        code = _from_text(source, is_eval, frame.f_code.co_flags & FUTURE_FLAGS)
    return code and (code, afterwards.get(code.co_filename))


def imports_numpy(module: CodeType) -> bool:
    """A program that imports NumPy beside ndfuse may be comparing them, so NumPy's arrays must stay NumPy's."""
    import dis

    naming = (code for code in nested(module) if any(name.partition(".")[0] == "numpy" for name in code.co_names))
    imports = (one for code in naming for one in dis.get_instructions(code) if one.opname == "IMPORT_NAME")
    return any(one.argval.partition(".")[0] == "numpy" for one in imports)


def _is_programs(code: CodeType, variables: Mapping[str, Any], frame: FrameType) -> bool:
    name, file = code.co_filename, variables.get("__file__")
    if owner_of_file(name) not in (Owner.PROGRAM, None):
        return False
    if has_crossings(frame.f_code) or variables.get("__name__") == "__main__" or name == "<timeit-src>":
        return True
    if not policy.stands_for_numpy:
        return frame.f_code.co_filename.startswith(_IMPORTERS)
    # A library's generated code has a name that is no file's.
    is_in_module = isinstance(file, str) and owner_of_file(file) is Owner.PROGRAM
    return is_in_module or os.path.isfile(name)


@functools.lru_cache(maxsize=512)
def _from_text(source: Any, is_eval: bool, flags: int) -> CodeType | None:
    mode = "eval" if is_eval else "exec"
    if is_eval:
        source = source.lstrip(" \t" if type(source) is str else b" \t")
    try:
        original = _compile(source, "<string>", mode, flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Python raises it again, from the program's own line.
        return None
    code = rewrite(original, source, mode)
    return linked(code, original, (source, mode)) if code else original


def compile_script(source: bytes, name: str) -> CodeType:
    """Compile a script. Python does so at every start, and not doing so makes up for the time that ndfuse takes."""
    entry = cache.Entry(name, source)
    if code := entry.read():
        _compiled.append((code, source, "exec", -1))
        return code
    try:
        with quietly("error"):
            code = compile(source, name, "exec", dont_inherit=True)
    except SyntaxError:
        code = None
    if code:
        entry.write(code)
    # A script that the compiler warns of is compiled each time, so that it does.
    return code or compile(source, name, "exec", dont_inherit=True)


def with_crossings(original: CodeType, variables: Mapping[str, Any]) -> CodeType | None:
    """Return the code rewritten, unless its source cannot be found."""
    entry, found = cache.Entry(original.co_filename, original), _source_of(original)
    if not (code := entry.read()):
        found = found or _recompile(original, variables)
        if code := found and rewrite(original, *found):
            entry.write(code)
    return code and linked(code, original, found and found[:2])


def source_of(module: Module, variables: Mapping[str, Any]) -> Any:
    """Return the text or the tree that a module was compiled from, or `None` if that has changed or gone."""
    if module.source is None:
        found = _recompile(module.code, variables)
        module.source = found[:2] if found else (None, "")
    return module.source[0]


def tree_of(module: Module) -> Any:
    """Return the syntax tree of a module whose source has been found."""
    source, mode = module.source or (None, "")
    if source is not None and not hasattr(source, "_fields"):
        module.source = (source := parsed(source, mode, module)), mode
    return source


def parsed(text: Any, mode: str, module: Module) -> Any:
    with quietly():
        return _compile(text, module.code.co_filename, mode, _flags_of(module.code) | _ONLY_AST, dont_inherit=True)


def _flags_of(code: CodeType) -> int:
    return code.co_flags & FUTURE_FLAGS | (_TOP_LEVEL_AWAIT if code.co_flags & _IS_COROUTINE else 0)


def _source_of(original: CodeType) -> tuple[Any, str, int] | None:
    for code, source, mode, optimize in reversed(_compiled.copy()):
        if code is original or (code.co_filename == original.co_filename and code == original):
            return source, mode, optimize
    return None


def _recompile(original: CodeType, variables: Mapping[str, Any]) -> tuple[Any, str, int] | None:
    """Find the source of code that came from a `.pyc` file, by compiling its file to the same code."""
    for recompile in (_compile_file, *recompilers):
        with contextlib.suppress(OSError, SyntaxError, ValueError), quietly():
            recompile(original.co_filename, variables)
        if found := _source_of(original):
            return found
    return None


def module_with(code: CodeType, variables: Mapping[str, Any]) -> CodeType | None:
    """Return the code of the module in which a function's code was compiled, if its source can be found."""
    for recompile in (None, _compile_file, *recompilers):
        with contextlib.suppress(OSError, SyntaxError, ValueError), quietly():
            if recompile:
                recompile(code.co_filename, variables)
        modules: list[CodeType] = [one[0] for one in _compiled.copy() if one[0].co_filename == code.co_filename]
        if found := next((module for module in reversed(modules) if code in nested(module)), None):
            return found
    return None


def _compile_file(name: str, variables: Mapping[str, Any]) -> None:
    if hasattr(loader := variables.get("__loader__"), "get_data"):
        source = loader.get_data(name)  # type: ignore[union-attr]
    else:
        with open(name, "rb") as file:
            source = file.read()
    compile(source, name, "exec", dont_inherit=True)


@contextlib.contextmanager
def quietly(action: str = "ignore") -> Any:
    """Keep the compiler from repeating its warnings. `catch_warnings` would make all others be shown again too."""
    ignored: Any = [(action, None, kind, None, 0) for kind in (SyntaxWarning, DeprecationWarning)]
    filters: Any = warnings.filters
    filters[:0] = ignored
    try:
        yield
    finally:
        filters[:] = [one for one in filters if not any(one is ours for ours in ignored)]


def rewrite(original: CodeType, source: Any, mode: str, optimize: int = -1) -> CodeType | None:
    """Return the source's code with crossings, yet to be linked, unless it is nested too deeply."""
    from .rewrite import rewritten

    flags = _flags_of(original)
    # The trees have no cycles, and searching them for some would double the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with quietly():
            tree = _compile(source, original.co_filename, mode, flags | _ONLY_AST, dont_inherit=True)
            code: CodeType = _compile(rewritten(tree, original), original.co_filename, mode, flags, True, optimize)
    except (RecursionError, SyntaxError):
        # Python limits how deep expressions and blocks may nest, and the rewrite adds to both.
        return None
    finally:
        if was_collecting:
            gc.enable()
    return code
