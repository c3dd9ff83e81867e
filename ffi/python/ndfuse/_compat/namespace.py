"""NumPy's modules as ndfuse's. Each name is looked up and translated when it is first used."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import MappingProxyType, ModuleType
from typing import Any

import numpy

from .. import _functions, _native
from . import array_class, entry_points, hooks

_FUNCTION_TYPES = (numpy.ufunc, type(numpy.concatenate))
# `mgrid[...]` and the like make arrays by subscript.
_SUBSCRIPTED = (numpy.mgrid, numpy.ogrid, numpy.r_, numpy.c_)
# A module's other special names describe that module itself.
_SHARED_SPECIAL_NAMES = ("__all__", "__version__", "__config__", "__array_api_version__", "__array_namespace_info__")


class _Subscripted:
    def __init__(self, target: Any) -> None:
        self._subscript = _functions.stand_in(target.__getitem__)

    def __getitem__(self, key: Any) -> Any:
        return self._subscript(key)


def _is_function(value: Any) -> bool:
    # Cython's functions share no class with Python's, but they bind as those do.
    is_routine = hasattr(value, "__self__") or hasattr(type(value), "__get__")
    return isinstance(value, _FUNCTION_TYPES) or (callable(value) and is_routine and not isinstance(value, type))


def _translate(value: Any, path: str) -> Any:
    """Return what stands for one of NumPy's values, which ndfuse has under this dotted name."""
    entry_points.show_numpys_functions()
    if value is numpy.ndarray:
        array_class.accept_numpys_arrays()
        return _native.ndarray
    if isinstance(value, ModuleType) and value.__name__.startswith("numpy."):
        return importlib.import_module(path)
    if path.startswith("ndfuse.random."):
        from .. import _random

        if replacement := _random.REPLACEMENTS.get(path.removeprefix("ndfuse.random.")):
            return replacement
    if any(value is subscripted for subscripted in _SUBSCRIPTED):
        return _Subscripted(value)
    return _functions.stand_in(value) if _is_function(value) else value


def _is_shared(name: str) -> bool:
    return not name.startswith("__") or name in _SHARED_SPECIAL_NAMES


def mirror(ours: ModuleType, theirs: ModuleType, own: Mapping[str, str] = MappingProxyType({})) -> None:
    """`own` has the names that `ours` adds, each with the "module" or "module:name" to load at its first use."""

    def look_up(name: str) -> Any:
        if not _is_shared(name):
            raise AttributeError(f"module {ours.__name__!r} has no attribute {name!r}")
        if name in own:
            module, _, attribute = own[name].partition(":")
            loaded = importlib.import_module(f"{ours.__name__}.{module}")
            return getattr(loaded, attribute) if attribute else loaded
        try:
            value = getattr(theirs, name)
        except AttributeError as error:
            hooks.drop_own_frame(error)
            raise
        if not name.startswith("_"):
            value = _translate(value, f"{ours.__name__}.{name}")
        setattr(ours, name, value)
        return value

    def names() -> list[str]:
        return sorted({*vars(ours), *(name for name in own if ":" in own[name]), *filter(_is_shared, dir(theirs))})

    vars(ours).update(__getattr__=look_up, __dir__=names)


def _original(name: str) -> ModuleType | None:
    """Return the module of NumPy's that `ndfuse.a.b` stands for, if there is one."""
    parent_name, _, last = name.rpartition(".")
    parent = numpy if parent_name == "ndfuse" else _original(parent_name)
    if parent is None or last.startswith("_"):
        return None
    # `numpy.emath`, for one, is an attribute that cannot be imported under that name.
    if isinstance(attribute := vars(parent).get(last), ModuleType):
        return attribute
    try:
        return importlib.import_module(f"{parent.__name__}.{last}")
    except ModuleNotFoundError as error:
        if error.name != f"{parent.__name__}.{last}":
            raise
        return None


class _SubmoduleImporter:
    """Finds and loads `ndfuse.ma` and the rest, which have no files."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        original = _original(name) if name.startswith("ndfuse.") else None
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=original, is_package=True) if original else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name, spec.loader_state.__doc__)
        mirror(module, spec.loader_state)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """A mirror has no code to run."""


def install(package: ModuleType, own: Mapping[str, str]) -> None:
    _functions.install()
    mirror(package, numpy, own)
    sys.meta_path.append(_SubmoduleImporter())
