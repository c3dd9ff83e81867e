"""NumPy's random generators, with the same streams, giving ndfuse's arrays."""

from typing import Any

import numpy.random

from ._functions import fall_back_to


class _Delegated:
    """A method that runs on the instance's plain generator.

    NumPy's methods call one another and need NumPy's arrays back, so they cannot run on an instance that overrides
    them.
    """

    def __init__(self, name: str, original: Any) -> None:
        self._name = name
        self._original = original

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._original
        method = fall_back_to(getattr(instance._plain, self._name))
        if type(instance) in (Generator, RandomState):
            # Later calls find it with no Python frame. A subclass's own method must not be hidden in this way.
            setattr(instance, self._name, method)
        return method


def _around(kind: Any, plain: Any) -> Any:
    """Return an instance of `kind` that draws from a plain generator."""
    instance = kind.__new__(kind)
    instance._adopt(plain)
    return instance


class _StandsForBase(type):
    """Counts NumPy's own generators as instances, as `ndfuse.ndarray` does its arrays."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return type.__instancecheck__(cls.__mro__[1] if cls.__module__ == __name__ else cls, instance)


class Generator(numpy.random.Generator, metaclass=_StandsForBase):
    __doc__ = numpy.random.Generator.__doc__

    def __init__(self, bit_generator: numpy.random.BitGenerator) -> None:
        self._adopt(numpy.random.Generator(bit_generator))

    def _adopt(self, plain: numpy.random.Generator) -> None:
        super().__init__(plain.bit_generator)
        self._plain = plain

    def spawn(self, n_children: int) -> list[numpy.random.Generator]:
        return [_around(type(self), child) for child in self._plain.spawn(n_children)]

    def __reduce__(self) -> Any:
        return _around, (type(self), self._plain)


class RandomState(numpy.random.RandomState, metaclass=_StandsForBase):
    __doc__ = numpy.random.RandomState.__doc__

    def __init__(self, seed: Any = None) -> None:
        self._adopt(fall_back_to(numpy.random.RandomState)(seed))

    def _adopt(self, plain: numpy.random.RandomState) -> None:
        super().__init__(plain._bit_generator)
        self._plain = plain

    def __reduce__(self) -> Any:
        return _around, (type(self), self._plain)


def default_rng(seed: Any = None) -> numpy.random.Generator:
    plain = fall_back_to(numpy.random.default_rng)(seed)
    generator: numpy.random.Generator = seed if hasattr(seed, "_plain") and plain is seed else _around(Generator, plain)
    return generator


def _delegate_methods(ours: type, theirs: type) -> None:
    for name, member in vars(theirs).items():
        if callable(member) and not name.startswith("_") and name not in vars(ours):
            setattr(ours, name, _Delegated(name, member))


default_rng.__doc__ = numpy.random.default_rng.__doc__
_delegate_methods(Generator, numpy.random.Generator)
_delegate_methods(RandomState, numpy.random.RandomState)

# By name in `numpy.random`.
REPLACEMENTS: dict[str, Any] = {"Generator": Generator, "RandomState": RandomState, "default_rng": default_rng}
