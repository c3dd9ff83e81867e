"""What lets `ndfuse.ndarray` be written wherever a program wrote `numpy.ndarray`."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy

from .._native import ndarray, numpy_view_method, set_metaclass
from .hooks import drop_own_frame, replace_member


class _ArrayClass(type):
    """Makes `ndfuse.ndarray` stand for `numpy.ndarray` in `isinstance`, `issubclass`, `==` and `class` statements."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **keywords: Any) -> Any:
        bases = tuple(numpy.ndarray if base is ndarray else base for base in bases)
        return type(name, bases, namespace, **keywords)

    def __instancecheck__(cls, instance: Any) -> bool:
        return type(instance) is ndarray or isinstance(instance, numpy.ndarray)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return subclass is ndarray or issubclass(subclass, numpy.ndarray)

    def __eq__(cls, other: object) -> bool:
        return other is ndarray or other is numpy.ndarray

    # A table that is keyed by type, such as pickle's, must still tell the two apart.
    __hash__ = type.__hash__


def _for_either(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return (ours if type(self) is ndarray else theirs)(self, *arguments, **keywords)
        except BaseException as error:
            drop_own_frame(error)
            raise

    return method


def install() -> None:
    set_metaclass(_ArrayClass)


@functools.cache
def accept_numpys_arrays() -> None:
    """Make `ndarray.__getitem__(a, key)` and `a.view(ndarray)` work where `a` is NumPy's, as a subclass's instance is.

    Only a program that names the class can do either, so the others do not pay for it.
    """
    for name, ours in list(vars(ndarray).items()):
        theirs = getattr(numpy.ndarray, name, None)
        if isinstance(ours, (types.WrapperDescriptorType, types.FunctionType)) and callable(theirs):
            replace_member(ndarray, name, _for_either(ours, theirs))
    replace_member(numpy.ndarray, "view", numpy_view_method(numpy.ndarray.view))
    vars(functools)["_find_impl"] = _for_both_classes(vars(functools)["_find_impl"])


def _for_both_classes(find: Any) -> Any:
    """Have `singledispatch` give NumPy's arrays to a function that was registered for `ndfuse.ndarray`."""

    def find_for_both(kind: type, registry: Any) -> Any:
        if kind is not ndarray and ndarray in registry:
            registry = {numpy.ndarray if key is ndarray else key: value for key, value in registry.items()}
        return find(kind, registry)

    return find_for_both
