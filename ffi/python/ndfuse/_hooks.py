"""Ways into code that has no hook of its own."""

import ctypes
import gc
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._native import compose, fallback_function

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


class _Watcher:
    """Finds and loads one module as the other finders would, and then reports it."""

    def __init__(self, name: str, report: Callable[[Any], None]) -> None:
        self._name = name
        self._report = report
        self._loader: Any = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Watcher))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None:
            self._loader, spec.loader = spec.loader, self
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default module will do."""

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        self._report(module)


def when_imported(name: str, report: Callable[[Any], None]) -> None:
    """Call `report` with a module of Python source once it has been imported, which may be never."""
    if name in sys.modules:
        report(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, report))
