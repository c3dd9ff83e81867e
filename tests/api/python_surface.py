"""What the Python package adds to NumPy's interface: names, signatures, and the classes of what functions return."""

import dis
import importlib
import inspect
import pkgutil
import re
import typing
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_INCIDENTAL = {
    *dir(type("Empty", (), {})),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__class_getitem__", "__dataclass_fields__"),
    *("__dataclass_params__", "__match_args__", "__orig_bases__", "__parameters__", "__replace__", "__slots__"),
    *("__pyx_vtable__", "__setstate_cython__", "__reduce_cython__", "__firstlineno__", "__static_attributes__"),
}
# These classes are public as the types of results. Only the package makes instances.
_NOT_CALLED = ("ndfuse.dist.Window", "ndfuse.interop.Pointer")


def _is_public(name: str) -> bool:
    return not name.startswith("_") or (name.startswith("__") and name.endswith("__") and name not in _INCIDENTAL)


def _default(parameter: inspect.Parameter) -> str:
    value = parameter.default
    if isinstance(value, type):
        return value.__name__
    return repr(value) if isinstance(value, bool | int | float | str | tuple | None) else "..."


def of_signature(name: str, function: Any, is_method: bool = False) -> Iterator[str]:
    """Yield a line with the required parameters, and one for each that may be left out."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[is_method:]
    except ValueError:
        yield f"{name}(...)"
        return
    required = []
    for position, parameter in enumerate(parameters):
        kind, is_optional = parameter.kind, parameter.default is not parameter.empty
        if kind is parameter.VAR_KEYWORD:
            yield f"{name}: takes any keywords"
        elif kind is parameter.VAR_POSITIONAL:
            yield f"{name}: takes any arguments from position {position}"
        elif is_optional:
            word = "_" if kind is parameter.POSITIONAL_ONLY else parameter.name
            place = "" if kind is parameter.KEYWORD_ONLY else f" at position {position}"
            yield f"{name}: takes {word}={_default(parameter)}{place}"
        else:
            marks = {parameter.POSITIONAL_ONLY: "_", parameter.KEYWORD_ONLY: f"{parameter.name}="}
            required.append(marks.get(kind, parameter.name))
    yield f"{name}({', '.join(required)})"


class Lister:
    """Lists the values of one package, and each of its classes once."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._returned: set[type] = set()
        self._listed: set[type] = set()

    def _is_ours(self, value: Any) -> bool:
        return str(getattr(value, "__module__", "")).partition(".")[0] == self._package

    def module(self, name: str, module: ModuleType, original: ModuleType | None = None) -> Iterator[str]:
        """A module that stands for an `original` has only its additions listed."""
        yield f"{name}: module"
        names = set(dir(module)).difference(dir(original)) if original else getattr(module, "__all__", dir(module))
        for attribute in names:
            if not attribute.startswith("_") and not isinstance(value := getattr(module, attribute), ModuleType):
                yield from self.value(f"{name}.{attribute}", value)

    def value(self, name: str, value: Any, is_method: bool = False) -> Iterator[str]:
        if isinstance(value, type):
            # A constructor that is inherited from NumPy is NumPy's to change.
            if name not in _NOT_CALLED and self._is_ours(value.__init__):
                yield from of_signature(name, value)
            yield from self.members(name, value)
        elif callable(value):
            yield from of_signature(name, value, is_method)
            self._note_results(value)
        else:
            yield f"{name}: attribute"

    def members(self, name: str, kind: type, original: type = object) -> Iterator[str]:
        self._listed.add(kind)
        yield f"{name}: class"
        yield from (f"{name}: is a {base.__name__}" for base in kind.__mro__[1:-1] if not self._is_ours(base))
        own = [base for base in kind.__mro__ if base is kind or self._is_ours(base)]
        members = {member: value for base in reversed(own) for member, value in vars(base).items()}
        for base in own:
            members = dict.fromkeys(_assigned_attributes(base)) | members
        for member, value in members.items():
            if _is_public(member) and member not in dir(original):
                # Python passes a special method's arguments by position, so their names are no promise.
                if member.startswith("__") and member not in ("__call__", "__arrow_array__", "__arrow_c_array__"):
                    yield f"{name}.{member}"
                elif isinstance(value, staticmethod | classmethod):
                    yield from self.value(f"{name}.{member}", getattr(kind, member))
                else:
                    yield from self.value(f"{name}.{member}", value, is_method=True)

    def _note_results(self, function: Any) -> None:
        function = inspect.unwrap(function)
        if self._is_ours(function) and inspect.isfunction(function):
            for variant in [function, *typing.get_overloads(function)]:
                words = re.findall(r"\w+", str(variant.__annotations__.get("return")))
                named = [function.__globals__.get(word) for word in words]
                self._returned.update(kind for kind in named if isinstance(kind, type) and self._is_ours(kind))

    def results(self) -> Iterator[str]:
        """List the classes that have no public name, but whose instances the listed functions return."""
        while pending := self._returned - self._listed:
            kind = pending.pop()
            yield from self.members(f"<{kind.__name__}>", kind)


def _assigned_attributes(kind: type) -> list[str]:
    fields = [field.name for field in getattr(kind, "__dataclass_fields__", {}).values() if field.repr]
    start = vars(kind).get("__init__")
    if fields or not inspect.isfunction(start):
        return fields
    return fields + [step.argval for step in dis.get_instructions(start) if step.opname == "STORE_ATTR"]


def of_project() -> Iterator[str]:
    import numpy

    import ndfuse
    from ndfuse._sharing.processes import SharedHandle

    lister = Lister("ndfuse")
    yield from lister.module("ndfuse", ndfuse, numpy)
    yield from lister.members("ndfuse.ndarray", ndfuse.ndarray, numpy.ndarray)
    # The standard's functions have the standard's signatures, and NumPy's release decides which must be replaced.
    originals = {"random": numpy.random, "array_api": ndfuse}
    for found in pkgutil.iter_modules(ndfuse.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"ndfuse.{found.name}")
            yield from lister.module(module.__name__, module, originals.get(found.name))
    yield from lister.members("<use>", type(ndfuse.use(ndfuse.stats()["device"])))
    yield from lister.members("<SharedHandle>", SharedHandle)
    yield from lister.results()
    yield from (f"ndfuse.stats()[{key!r}]: {type(value).__name__}" for key, value in ndfuse.stats().items())
    yield from (f"ndfuse.configure()[{key!r}]" for key in ndfuse.configure())
