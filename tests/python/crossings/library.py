"""Stands for compiled code: it takes only NumPy's own type, and uses memory behind the program's back."""

import ctypes
import sys

import numpy


def exact(value):
    """Return the sum of the arrays in a value."""
    if isinstance(value, dict):
        return exact(list(value.values()))
    if isinstance(value, (list, tuple)):
        return sum(map(exact, value))
    if hasattr(value, "__dict__"):
        return exact(vars(value))
    assert type(value) is numpy.ndarray, type(value)
    return float(value.sum())


def same(value):
    return value


def call(function, *arguments):
    return exact(function(*arguments))


def step(function, array):
    function(array)
    return exact(array)


def freeze(array):
    array.flags.writeable = False
    array.shape = (2, -1)


def extend(items):
    items.append(exact(items))


class Table:
    """It keeps an array, and each of its uses reads that array or changes it."""

    def __init__(self, array):
        exact(array)
        self.array = array

    def __getitem__(self, key):
        exact([part for part in (key if type(key) is tuple else [key]) if not isinstance(part, (int, slice))])
        return self.array[key]

    def __setitem__(self, key, value):
        self.array[key] = exact(value)

    def __setattr__(self, name, value):
        exact(value)
        vars(self)[name] = value

    def __add__(self, other):
        return self.array + exact(other)

    __rsub__ = __iadd__ = __lt__ = __add__
    __array_ufunc__ = None

    @property
    def total(self):
        return exact(self.array)

    def references(self, *values):
        return sys.getrefcount(self), exact(values)

    def scale(self):
        self.array *= -1

    def __neg__(self):
        return -self.total

    def __repr__(self):
        return f"<{self.total}>"

    def __bool__(self):
        return self.total % 2 == 0

    def __contains__(self, value):
        return self.total > value

    def __iter__(self):
        for _ in range(2):
            self.array += 1
            yield self.array

    def __enter__(self):
        self.scale()

    def __exit__(self, *_):
        self.scale()


class Address:
    """It keeps only the address of an array."""

    def __init__(self, array):
        self.pointer = ctypes.cast(array.ctypes.data, ctypes.POINTER(ctypes.c_double))

    def swap(self, value):
        old, self.pointer[0] = self.pointer[0], value
        return old
