"""Starting a program as `python` itself would have."""

import builtins
import functools
import importlib.machinery
import importlib.util
import linecache
import os
import runpy
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._crossings.loading import compile_script
from .._ownership import claim
from . import packages
from .command_line import Request, refuse

# What the interpreter itself calls for `-m`, a directory or a zip.
_run_module: Callable[..., object] = vars(runpy)["_run_module_as_main"]


def prepare(request: Request) -> Callable[[], object]:
    """Set `__main__`, `sys.argv` and `sys.path`, and return what runs the program."""
    mode, target = request.mode, request.target
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__loader__=importlib.machinery.BuiltinImporter, __builtins__=builtins)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    sys.argv[:] = [mode or target, *request.arguments]
    if mode == "-m":
        packages.include_if_possible(target.partition(".")[0])
        return functools.partial(_run_module, target)
    if not sys.flags.safe_path:
        del sys.path[0]
    if mode == "-c":
        _search_first("")
        if sys.version_info >= (3, 13):
            linecache.cache["<string>"] = (len(target), None, target.splitlines(keepends=True), "<string>")
        return functools.partial(_run_source, target, "<string>", main)
    if mode == "-":
        _search_first("")
        vars(main).update(__file__="<stdin>", __cached__=None)
        return functools.partial(_run_source, sys.stdin.buffer.read(), "<stdin>", main)
    if not os.path.lexists(target) and os.sep not in target and (script := packages.console_script(target)):
        sys.argv[0] = target = script
    # Only on Windows does Python tidy the path.
    is_tidied = target == "." or sys.platform == "win32"
    return _prepare_path(os.path.abspath(target) if is_tidied else os.path.join(os.getcwd(), target), main)


def _prepare_path(path: str, main: ModuleType) -> Callable[[], object]:
    claim(path)
    if _holds_modules(path):
        sys.path.insert(0, path)
        return functools.partial(_run_module, "__main__", False)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        refuse(f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}")
    if source.startswith(b"\x7fELF"):
        refuse(f"{path!r} is a compiled program, not a Python script")
    _search_first(os.path.dirname(os.path.realpath(path)))
    vars(main).update(__file__=path, __cached__=None)
    if source.startswith(importlib.util.MAGIC_NUMBER):
        main.__loader__ = compiled = importlib.machinery.SourcelessFileLoader("__main__", path)
        code: Any = compiled.get_code("__main__")
        return functools.partial(exec, code, vars(main))
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    return lambda: exec(compile_script(source, path), vars(main))


def _holds_modules(path: str) -> bool:
    # Looking into a pipe for a zip's directory would use up the script.
    for hook in sys.path_hooks if os.path.isdir(path) or os.path.isfile(path) else ():
        try:
            return hook(path) is not None
        except ImportError:
            continue
    return False


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _run_source(source: str | bytes, name: str, main: ModuleType) -> None:
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))
