"""NumPy's two kinds of generator, giving ndfuse's arrays."""

import copyreg
from typing import Any

import numpy.random

from .._functions import fall_back_to
from .._native import SAMPLERS, Sampler
from ._sources import EXPLICIT, NUMPYS, DevicePhilox, Source

# Pickles name this, so that they outlive any move of the classes.
_PUBLIC_MODULE = "ndfuse.random"
# The methods that show or set a state.
_REVEALING = ("get_state", "set_state", "__getstate__")


def native_methods(kind: str) -> dict[str, str]:
    """Return the methods of this class that can draw on the device, each with the name of its signature."""
    return {name.removeprefix(f"{kind}."): name for name in SAMPLERS if "." not in name.removeprefix(f"{kind}.")}


class _Delegated:
    """A method that runs on the instance's plain generator.

    NumPy's methods call one another and need NumPy's arrays back, so they cannot run on an instance that overrides
    them.
    """

    def __init__(self, name: str, original: Any, signature: str | None) -> None:
        self._name = name
        self._original = original
        self._signature = signature

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._original
        if self._name in _REVEALING:
            _reveal(instance)
        plain = instance._plain
        method: Any = getattr(plain, self._name)
        if self._signature is None:
            method = fall_back_to(method)
        else:
            method = Sampler(self._signature, method, plain._bit_generator, instance._source)
        if type(instance) in (Generator, RandomState):
            # Later calls find it with no Python frame. A subclass's own method must not be hidden in this way.
            setattr(instance, self._name, method)
        return method


def _around(kind: Any, plain: Any, source: Source | None = None) -> Any:
    """Return an instance of `kind` that draws from a plain generator."""
    instance = kind.__new__(kind)
    instance._adopt(plain, source)
    return instance


def reduce_method(source: Source, method: Any) -> Any:
    """Pickle a `Sampler`. As in NumPy, a bound method takes a copy of its generator with it."""
    plain = getattr(method, "__self__", None)
    if plain is None:
        return method.__name__
    source.reveal(plain._bit_generator)
    kind = Generator if isinstance(plain, numpy.random.Generator) else RandomState
    return getattr, (_around(kind, plain), method.__name__)


class _StandsForBase(type):
    """Counts NumPy's own generators as instances, as `ndfuse.ndarray` does its arrays."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return type.__instancecheck__(cls.__mro__[1] if cls in (Generator, RandomState) else cls, instance)


def _bind(generator: Any, plain: Any) -> None:
    # `__init__` may be called again, and the methods that were kept belong to the earlier plain generator.
    for name in list(vars(generator)):
        if isinstance(vars(type(generator)).get(name), _Delegated):
            delattr(generator, name)
    generator._plain = plain


def _reveal(generator: Any) -> Any:
    """Return the bit generator, which the program may now see or set."""
    bit_generator = generator._plain._bit_generator
    generator._source.reveal(bit_generator)
    return bit_generator


def _reduce(generator: Any) -> Any:
    _reveal(generator)
    return copyreg.__newobj__, (type(generator),), (generator._plain,)  # type: ignore[attr-defined]


def _set_state(generator: Any, state: Any) -> None:
    """Take the state of a pickle of ours, or else one of NumPy's."""
    if hasattr(generator, "_plain"):
        _reveal(generator)
        generator._plain.__setstate__(state)
    else:
        generator._adopt(state[0], None)


class Generator(numpy.random.Generator, metaclass=_StandsForBase):
    __doc__ = numpy.random.Generator.__doc__
    __module__ = _PUBLIC_MODULE
    _plain: Any

    def __init__(self, bit_generator: numpy.random.BitGenerator) -> None:
        self._adopt(numpy.random.Generator(bit_generator), None)

    def _adopt(self, plain: numpy.random.Generator, source: Source | None) -> None:
        super().__init__(plain.bit_generator)
        _bind(self, plain)
        self._source = source or (EXPLICIT if isinstance(plain.bit_generator, DevicePhilox) else NUMPYS)

    bit_generator = _bit_generator = property(_reveal)
    __reduce__ = _reduce
    __setstate__ = _set_state

    def spawn(self, n_children: int) -> list[numpy.random.Generator]:
        return [_around(type(self), child, self._source) for child in self._plain.spawn(n_children)]

    def __str__(self) -> str:
        return f"{type(self).__name__}({type(self._plain.bit_generator).__name__})"


class RandomState(numpy.random.RandomState, metaclass=_StandsForBase):
    __doc__ = numpy.random.RandomState.__doc__
    __module__ = _PUBLIC_MODULE
    _plain: Any

    def __init__(self, seed: Any = None) -> None:
        self._adopt(fall_back_to(numpy.random.RandomState)(seed), Source() if seed is None else None)

    def _adopt(self, plain: numpy.random.RandomState, source: Source | None) -> None:
        super().__init__(plain._bit_generator)
        _bind(self, plain)
        self._source = source or NUMPYS

    _bit_generator = property(_reveal)
    __reduce__ = _reduce
    __setstate__ = _set_state

    def seed(self, seed: Any = None) -> None:
        if seed is not None:
            _reveal(self)
        fall_back_to(self._plain.seed)(seed)


def default_rng(seed: Any = None) -> numpy.random.Generator:
    plain = fall_back_to(numpy.random.default_rng)(seed)
    is_ours = hasattr(seed, "_plain") and plain is seed
    generator: numpy.random.Generator = (
        seed if is_ours else _around(Generator, plain, Source() if seed is None else None)
    )
    return generator


def _delegate_methods(ours: type, theirs: type) -> None:
    native = native_methods(theirs.__name__)
    for name, member in vars(theirs).items():
        if callable(member) and (not name.startswith("_") or name in _REVEALING) and name not in vars(ours):
            setattr(ours, name, _Delegated(name, member, native.get(name)))


default_rng.__doc__ = numpy.random.default_rng.__doc__
RandomState.seed.__doc__ = numpy.random.RandomState.seed.__doc__
_delegate_methods(Generator, numpy.random.Generator)
_delegate_methods(RandomState, numpy.random.RandomState)
