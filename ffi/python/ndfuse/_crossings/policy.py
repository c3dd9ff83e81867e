"""What each type, function and piece of code is to a crossing. `src/crossing/` asks, and remembers the answers."""

import functools
import os
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy

from .. import _functions, _native
from .._native import Kind, Mode
from .._ownership import Owner, owner_of_file
from .linking import has_crossings

# Whether the program's `numpy` means ndfuse.
stands_for_numpy = False
flushes_at_clocks: Callable[[], bool] = functools.cache(lambda: bool(_native.setting("clock_flush")))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Modules of the standard library that keep or look at what they are given, and run nothing else.
_CONTAINER_MODULES = _words("""
    abc argparse bisect builtins cmath collections contextlib copy dataclasses enum gc heapq itertools math numbers
    random re sre string sys types typing weakref weakrefset
""")
# Those that go by an object's exact type, and those that hand it to any compiled code.
_EXPORTING_MODULES, _FOREIGN_MODULES = _words("inspect sqlite3"), _words("ctypes")
_CLOCKS = _words("time perf_counter monotonic process_time thread_time clock_gettime")
_MODES = {
    **{f"builtins.{name}": Mode.DIRECT for name in _words("callable id isinstance issubclass len range slice")},
    **{f"builtins.{name}": Mode.HIGHER_ORDER for name in _words("filter map max min sorted")},
    **{f"builtins.{name}": Mode.STANDARD for name in _words("divmod input open pow print setattr")},
    **{f"time.{clock}{unit}": Mode.CLOCK for clock in _CLOCKS for unit in ("", "_ns")},
    **dict.fromkeys(("functools.reduce", "itertools.starmap"), Mode.HIGHER_ORDER),
    **dict.fromkeys(("posix.times", "nt.times", "datetime.now", "datetime.utcnow"), Mode.CLOCK),
    "builtins.type": Mode.TYPE,
}
_SCALARS = (int, float, complex, str, bytes, range, slice, types.EllipsisType, numpy.number, numpy.bool, numpy.dtype)
_FUNCTIONS = (
    *(types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.MethodWrapperType),
    *(numpy.ufunc, type(numpy.concatenate)),
)


def _package(module: Any) -> str:
    """Return the first part of a module's name, which is the same for `heapq` and its `_heapq`."""
    return module.partition(".")[0].lstrip("_") if isinstance(module, str) else ""


def _owner_of_module(name: Any) -> Owner:
    module = sys.modules.get(name) if isinstance(name, str) else None
    if name == "__main__":
        return Owner.PROGRAM
    if not isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
        return Owner.PYTHON if module and name.partition(".")[0] in sys.stdlib_module_names else Owner.LIBRARY
    owner = owner_of_file(file) or Owner.PROGRAM
    # An extension module is foreign code wherever it lies.
    return Owner.LIBRARY if owner is Owner.PROGRAM and not file.endswith((".py", ".pyc")) else owner


def _is_really_builtin(kind: type) -> bool:
    """A compiled class whose name has no dot claims to be in `builtins`, whoever made it."""
    name = kind.__name__
    is_named = getattr(sys.modules["builtins"], name, None) is kind or any(kind is one for one in vars(types).values())
    return is_named or name.endswith(("iterator", "_keys", "_values", "_items"))


def _kind_of_class(kind: type) -> Kind:
    """Return what a class's own members make of its instances."""
    module, members = kind.__module__, vars(kind).values()
    owner, package = _owner_of_module(module), _package(module)
    codes = [code for member in members if (code := _native.running_code(member))]
    if any(map(has_crossings, codes)):
        return Kind.PROGRAM
    if owner is Owner.PROGRAM:
        return Kind.UNCROSSED if any(owner_of_file(code.co_filename) is owner for code in codes) else Kind.PROGRAM
    if owner is Owner.NDFUSE or package == "ndfuse":
        return Kind.STANDARD
    if owner is Owner.LIBRARY or package in _FOREIGN_MODULES or (module == "builtins" and not _is_really_builtin(kind)):
        return Kind.NUMPY_OTHER if package == "numpy" else Kind.FOREIGN
    if package in _EXPORTING_MODULES:
        return Kind.NUMPY_OTHER
    return Kind.CONTAINER if package in _CONTAINER_MODULES and kind is not memoryview else Kind.STANDARD


def _is_stand_in(kind: type) -> bool:
    return kind in (_native.Function, _native.Sampler) or (
        kind.__module__ == "ndfuse.random" and hasattr(kind, "_adopt")
    )


@functools.cache
def _replacements() -> dict[int, Any]:
    """Return ndfuse's functions and generators by the identity of those of `numpy.random`, once the program uses it."""
    from .._random import REPLACEMENTS

    for name, ours in REPLACEMENTS.items():
        _native.replace_callee(getattr(numpy.random, name), ours)
    return {id(getattr(numpy.random, name)): ours for name, ours in REPLACEMENTS.items()}


def _is_random(module: Any) -> bool:
    return stands_for_numpy and isinstance(module, str) and module.startswith("numpy.random")


def kind_of_type(kind: type) -> Kind:
    if _is_random(kind.__module__):
        _replacements()
    if _is_stand_in(kind):
        return Kind.STAND_IN
    if issubclass(kind, (type, types.ModuleType)):
        return Kind.NAMESPACE
    if kind in _FUNCTIONS or kind.__name__.endswith(("cython_function_or_method", "fused_cython_function")):
        return Kind.FUNCTION
    if issubclass(kind, _SCALARS) and _package(kind.__module__) in ("builtins", "numpy"):
        return Kind.SCALAR
    if kind is type(_native.ndarray.sum):
        return Kind.PROGRAM
    kinds = [_kind_of_class(base) for base in kind.__mro__]
    strongest = max(kinds)
    return Kind.PROGRAM if Kind.PROGRAM in kinds and strongest < Kind.UNCROSSED else strongest


def _mode_of_package(owner: Owner, package: str) -> Mode:
    if owner is Owner.LIBRARY or package in _FOREIGN_MODULES:
        return Mode.NUMPY if package == "numpy" else Mode.LIBRARY
    if owner is Owner.PYTHON:
        return (
            Mode.NUMPY
            if package in _EXPORTING_MODULES
            else Mode.CONTAINER
            if package in _CONTAINER_MODULES
            else Mode.STANDARD
        )
    return Mode.OWN if owner is Owner.NDFUSE else Mode.UNCROSSED


def mode_of_code(runner: Any) -> Mode:
    """Return the mode of the code that a function or a frame runs."""
    code = _native.running_code(runner) or runner.f_code
    variables = runner.f_globals if type(runner) is types.FrameType else runner.__globals__
    if has_crossings(code):
        return Mode.DIRECT
    module = variables.get("__name__")
    owner = owner_of_file(code.co_filename)
    if owner is None or (owner is Owner.PROGRAM and not os.path.exists(code.co_filename)):
        # Source from a string belongs to the module that it runs in. With none, it is a formula that takes any array.
        owner = _owner_of_module(module) if module in sys.modules else Owner.PROGRAM
    return _mode_of_package(owner, _package(module))


def _is_public(function: Any) -> bool:
    """Whether a function is the one that its module has under its name, and not a method or a closure."""
    module = sys.modules.get(getattr(function, "__module__", None) or "numpy")
    return getattr(module, "__dict__", {}).get(getattr(function, "__name__", None)) is function


def callee_of(callee: Any) -> Any:
    """Return the mode of a call of a function or a class, or of a store into a module; or else what to call instead."""
    if type(callee) is functools.partial:
        inner = _native.mode_of_call(callee.func)
        return inner if inner in (Mode.NUMPY, Mode.LIBRARY, Mode.CLOCK) else Mode.STANDARD
    if isinstance(callee, types.ModuleType):
        name = vars(types.ModuleType)["__dict__"].__get__(callee).get("__name__")
        return _mode_of_package(_owner_of_module(name), _package(name))
    holder = getattr(callee, "__objclass__", None) if not isinstance(callee, type) else None
    if type(callee) is types.BuiltinFunctionType and isinstance(callee.__self__, type):
        holder = callee.__self__
    module = getattr(holder or callee, "__module__", None)
    if (mode := _MODES.get(f"{_package(module)}.{getattr(callee, '__name__', '')}")) is not None and _owner_of_module(
        module
    ) is Owner.PYTHON:
        return mode
    if _is_random(module) and id(callee) in _replacements():
        return _replacements()[id(callee)]
    if isinstance(kind := holder or callee, type):
        return _mode_of_class(kind)
    if type(callee) is numpy.ufunc:
        # The compositions can be loaded only once the array type is complete.
        from .._composed.methods import special

        if special.is_shared(callee):
            return special.shared_form(callee)
    is_numpys = _package(module) == "numpy" or (type(callee) is numpy.ufunc and _is_public(callee))
    if not is_numpys:
        return _mode_of_package(_owner_of_module(module), _package(module))
    if not stands_for_numpy:
        # NumPy's own functions take our arrays by its protocols.
        return Mode.UNCROSSED
    return _functions.stand_in(callee) if callee in _native.functions or _is_public(callee) else Mode.NUMPY


def _mode_of_class(kind: type) -> Mode:
    if kind is _native.ndarray or _is_stand_in(kind):
        return Mode.OWN
    of_instances = max(map(_kind_of_class, kind.__mro__ or (kind,)))
    if of_instances >= Kind.NUMPY_OTHER:
        return Mode.NUMPY if of_instances is Kind.NUMPY_OTHER else Mode.LIBRARY
    if of_instances is Kind.UNCROSSED:
        return Mode.UNCROSSED
    if _kind_of_class(kind) is Kind.PROGRAM:
        return Mode.DIRECT
    return Mode.CONTAINER if of_instances is Kind.CONTAINER else Mode.STANDARD


def numpys(stand_in: Any) -> Any:
    """Return the function or the generator of NumPy's that ours stands for."""
    if type(stand_in) is _native.Function:
        return stand_in.__wrapped__
    return getattr(stand_in, "_plain", stand_in)


def apparent_type(kind: type) -> type:
    return kind.__base__ or kind if _is_stand_in(kind) else kind


def extended(module: Any) -> Any:
    """Return ndfuse's module for NumPy's, where the program uses one of ndfuse's additions under NumPy's name."""
    if (
        not stands_for_numpy
        or not isinstance(module, types.ModuleType)
        or module.__name__ not in ("numpy", "numpy.random")
    ):
        return module
    return __import__(module.__name__.replace("numpy", "ndfuse"), fromlist=["_"])


def module_name(name: Any) -> Any:
    return "numpy" if name == "ndfuse" else name


def before_clock(_: Any) -> None:
    # The main thread may be timing its workers. Another that has queued nothing is only watching.
    if flushes_at_clocks() and (_native.take_recorded_mark() or threading.get_ident() == threading.main_thread().ident):
        _native.flush()


def follow_export(pair: tuple[Any, Any]) -> None:
    """Give our array the shape, type and flag that a library has given its export."""
    ours, export = pair
    ours.flags.writeable = export.flags.writeable
    if ours.dtype != export.dtype:
        ours.dtype = export.dtype
    ours.shape = export.shape
