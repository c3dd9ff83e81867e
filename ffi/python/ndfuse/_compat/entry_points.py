"""For code without crossings: places where compiled code insists on NumPy's own type."""

import builtins
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from .._native import export, lending, ndarray
from .._ownership import Owner, owner_of
from .hooks import drop_own_frame, intercepted, replace_member, stop_waiting, when_imported

_build_class = builtins.__build_class__


def _exporting(convert: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(convert)
    def __array__(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = convert(*arguments, **keywords)
        except BaseException as error:
            drop_own_frame(error)
            raise
        return export(result) if type(result) is ndarray else result

    return __array__


def _for_class_statement(body: Any = None, /, *arguments: Any, **keywords: Any) -> Any:
    """NumPy refuses an `__array__` method that returns one of ndfuse's arrays, so the method is made to export it."""
    if not isinstance(body, types.FunctionType) or "__array__" not in body.__code__.co_names:
        return NotImplemented
    if owner_of(sys._getframe().f_back) is not Owner.PROGRAM:
        return NotImplemented
    made = _build_class(body, *arguments, **keywords)
    if isinstance(made, type) and isinstance(convert := vars(made).get("__array__"), types.FunctionType):
        type.__setattr__(made, "__array__", _exporting(convert))
    return made


def _lend_to_methods(kind: type) -> None:
    for name, member in list(vars(kind).items()):
        if isinstance(member, types.MethodDescriptorType) and not name.startswith("_"):
            replace_member(kind, name, lending(member, True))


def _lend_to_opencv(module: types.ModuleType) -> None:
    for name, member in list(vars(module).items()):
        if isinstance(member, types.BuiltinFunctionType):
            setattr(module, name, lending(member, False))
        elif isinstance(member, type) and member.__module__.startswith("cv2"):
            _lend_to_methods(member)
        elif isinstance(member, types.ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            _lend_to_opencv(member)


def _lend_to_numba(module: Any) -> None:
    dispatcher = module.core.dispatcher.Dispatcher
    dispatcher.__call__ = lending(dispatcher.__call__, True)


def _show_numba_numpys_functions(context: Any) -> None:
    find_type = context.BaseContext.resolve_value_type

    def resolve_value_type(context: Any, value: Any) -> Any:
        return find_type(context, _numpys(value))

    context.BaseContext.resolve_value_type = resolve_value_type


_numpys = lending(lambda value: value, False)


_PATCHES: dict[str, Callable[[Any], None]] = {
    "scipy.sparse.linalg": lambda module: _lend_to_methods(module.SuperLU),
    "cv2": _lend_to_opencv,
    "numba": _lend_to_numba,
}


def install() -> None:
    builtins.__build_class__ = intercepted(_build_class, _for_class_statement)
    for name, patch in _PATCHES.items():
        when_imported(name, patch)


def withdraw() -> None:
    """Undo `install`, in a process where all of the program will have crossings."""
    builtins.__build_class__ = _build_class
    for name in _PATCHES:
        stop_waiting(name)


@functools.cache
def show_numpys_functions() -> None:
    """Have Numba's compiler see NumPy's functions where a program's source names ndfuse's, crossings or not."""
    when_imported("numba.core.typing.context", _show_numba_numpys_functions)
