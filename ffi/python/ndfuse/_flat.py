"""`array.flat`. NumPy's iterator does the work, but takes only its own arrays as masks."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy

from ._native import export, fallback_function, ndarray

_get = fallback_function(numpy.flatiter.__getitem__, "converts")
_set = fallback_function(numpy.flatiter.__setitem__, "converts")
_copy = fallback_function(numpy.flatiter.copy, "converts")


class Flat:
    __slots__ = ("_iterator", "base")

    # This makes `isinstance(x.flat, numpy.flatiter)` true.
    __class__ = numpy.flatiter  # type: ignore[assignment]

    def __init__(self, array: ndarray) -> None:
        self.base = array
        self._iterator = export(array).flat

    index = property(operator.attrgetter("_iterator.index"))
    coords = property(operator.attrgetter("_iterator.coords"))

    def __iter__(self) -> Iterator[Any]:
        return self._iterator

    def __next__(self) -> Any:
        return next(self._iterator)

    def __len__(self) -> int:
        return len(self._iterator)

    def __getitem__(self, key: Any) -> Any:
        return self._iterator[key] if type(key) is int else _get(self._iterator, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        _set(self._iterator, key, values)

    def __delitem__(self, key: Any) -> None:
        del self._iterator[key]  # type: ignore[attr-defined]  # it raises NumPy's error

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.array(self._iterator, dtype=dtype, copy=copy)

    def copy(self) -> Any:
        return _copy(self._iterator)


def _comparison(compare: Any) -> Any:
    return lambda flat, other: compare(flat.base.ravel(), other)


for _name in ("__lt__", "__le__", "__eq__", "__ne__", "__gt__", "__ge__"):
    setattr(Flat, _name, _comparison(getattr(operator, _name)))
