"""The parts of the array API standard that differ from NumPy's names."""

import sys
from types import ModuleType
from typing import Any

import ndfuse

from .._ndarray import ARRAY_API_VERSIONS
from . import extensions, functions, special_cases
from .inspection import Info


def _overlay(names: dict[str, Any], base: Any, own: dict[str, Any]) -> None:
    """Give a module's `names` its own functions, and those of `base` as they are asked for."""

    def look_up(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module {names['__name__']!r} has no attribute {name!r}")
        return names.setdefault(name, getattr(base, name))

    public = sorted({*base.__all__, *own})
    names.update(own, __getattr__=look_up, __dir__=lambda: public, __all__=[n for n in public if n[0] != "_"])


def _extension(name: str, own: dict[str, Any]) -> ModuleType:
    module = sys.modules[f"ndfuse.array_api.{name}"] = ModuleType(f"ndfuse.array_api.{name}")
    _overlay(vars(module), getattr(ndfuse, name), own)
    return module


def fill(names: dict[str, Any]) -> None:
    """Make these the names of `ndfuse.array_api`."""
    modules = {"linalg": _extension("linalg", extensions.LINALG), "fft": _extension("fft", extensions.FFT)}
    _overlay(names, ndfuse, functions.FUNCTIONS | special_cases.FUNCTIONS | modules)
    names.update(
        __array_api_version__=ARRAY_API_VERSIONS[-1], __array_namespace_info__=Info, __version__=ndfuse.__version__
    )
