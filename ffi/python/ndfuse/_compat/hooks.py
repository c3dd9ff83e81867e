"""Ways into code that has no hook of its own."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .._native import compose, fallback_function

# CPython's caches may still point to these.
_DISPLACED: list[Any] = []


def intercepted(target: Callable[..., Any], hook: Callable[..., Any]) -> Any:
    """Return a function that calls `hook`, and then `target` if that gave `NotImplemented`.

    It has the name and text of `target`, and no frame for a traceback or a warning's `stacklevel` to meet.
    """
    function = fallback_function(target, "converts")
    compose(function, hook)
    return function


def drop_own_frame(error: BaseException) -> None:
    """Take the frame that caught an error out of its traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def replace_member(kind: type, name: str, member: Any) -> None:
    """Change what a class has under this name, even a built-in class, and leave its C slots as they are."""
    (members,) = gc.get_referents(vars(kind))
    _DISPLACED.append(members.get(name))
    members[name] = member
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(kind)


class _ReportingLoader:
    """A module's own loader, which reports the module when it has run."""

    def __init__(self, loader: Any, report: Callable[[Any], None]) -> None:
        self._loader = loader
        self._report = report

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A version of the module that lacks what the report looks for must still import.
        with contextlib.suppress(AttributeError):
            self._report(module)


class _Watcher:
    """Finds the awaited modules as the other finders would."""

    def __init__(self) -> None:
        self.reports: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.reports:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            loader: Any = _ReportingLoader(spec.loader, self.reports[name])
            spec.loader = loader
        return spec


_watcher = _Watcher()


def when_imported(name: str, report: Callable[[Any], None]) -> None:
    """Call `report` with a module once it has been imported, which may be never."""
    if name in sys.modules:
        with contextlib.suppress(AttributeError):
            report(sys.modules[name])
        return
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    _watcher.reports[name] = report


def stop_waiting(name: str) -> None:
    _watcher.reports.pop(name, None)
