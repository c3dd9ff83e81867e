"""Giving ndfuse to the program's own imports of NumPy. `sys.modules` keeps the real one, for everyone else."""

import builtins
import importlib
import sys
from typing import Any

from .._hooks import intercepted
from .._ownership import Owner, owner_of

_import_module = importlib.import_module


def redirect() -> None:
    builtins.__import__ = intercepted(builtins.__import__, _for_statement)
    importlib.import_module = intercepted(importlib.import_module, _for_import_module)


def _for_statement(name: Any, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    if level != 0 or not _is_programs_numpy(name) or (module := _counterpart(name)) is NotImplemented:
        return NotImplemented
    if not fromlist:
        return sys.modules["ndfuse"]
    # NumPy's own machinery imports the submodules among the names.
    __import__(name, fromlist=fromlist)
    return module


def _for_import_module(name: Any, package: Any = None) -> Any:
    if package is not None and isinstance(name, str) and name[:1] == "." and name[:2] != "..":
        name = f"{package}{name}".rstrip(".")
    return _counterpart(name) if _is_programs_numpy(name) else NotImplemented


def _is_programs_numpy(name: Any) -> bool:
    is_numpy = type(name) is str and (name == "numpy" or name.startswith("numpy."))
    # The frames are this function's, the hook's and the importer's, if Python code is importing.
    return is_numpy and owner_of(sys._getframe(1).f_back) is Owner.PROGRAM


def _counterpart(name: str) -> Any:
    """Return the module that stands for one of NumPy's. If there is none, the real import will raise the error."""
    try:
        theirs = _import_module(name)
    except ImportError:
        return NotImplemented
    return theirs if "._" in name else _import_module("ndfuse" + name.removeprefix("numpy"))
