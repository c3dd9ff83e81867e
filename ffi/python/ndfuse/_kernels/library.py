"""Python's functions on numbers, in forms that take traced values too."""

import builtins
import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from .values import Untraceable, Value, apply, is_constant

_SAME_NAME = "cbrt copysign cos cosh degrees exp exp2 expm1 fabs fmod frexp isfinite isinf isnan log10 log1p log2 modf"
_SAME_NAME += " nextafter radians sin sinh sqrt tan tanh"
_OTHER_NAME = {"pow": "power"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
}


def _is_traced(values: Any) -> bool:
    return any(type(value) is Value for value in values)


def _real(value: Any) -> Any:
    """As `float`, which here leaves a narrower float as it is."""
    if type(value) is not Value:
        return float(value)
    if value.dtype.kind == "c":
        raise TypeError("expected a real number, not a complex one")
    return value if value.dtype.kind == "f" else value.astype(numpy.float64)


def _complex(real: Any, imag: Any = None) -> Any:
    if imag is not None:
        return apply(_from_parts, _real(real), _real(imag))
    if type(real) is not Value:
        return complex(real)
    return real if real.dtype.kind == "c" else real.astype(numpy.result_type(_real(real).dtype, 1j))


def _from_parts(real: Any, imag: Any) -> Any:
    """Unlike `real + 1j * imag`, this keeps infinities and the signs of zeros."""
    both = numpy.where(True, real, imag)
    both = both.astype(numpy.result_type(both.dtype, 1j))
    both.imag[...] = imag
    return both


def _extreme(choose: Callable[..., Any], displaces: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """As `min` or `max`, which keep the earlier of two that tie or do not compare."""

    def pair(best: Any, other: Any) -> Any:
        if not _is_traced((best, other)) or not all(type(each) is Value or is_constant(each) for each in (best, other)):
            return choose(best, other)
        return apply(numpy.where, displaces(other, best), other, best)

    def extreme(*values: Any, **options: Any) -> Any:
        if options or not values:
            return choose(*values, **options)
        values = values if len(values) > 1 else tuple(values[0])
        return functools.reduce(pair, values) if values else choose(values)

    return extreme


def _or_traced(plain: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values, **options: (traced if _is_traced(values) else plain)(*values, **options)


def _type_or_traced(plain: type, convert: Callable[..., Any], kinds: str) -> type:
    """Return a class that stands for one of numbers, when it is called, named as a dtype or tested for."""

    class StandsIn(type):
        def __call__(cls, *values: Any, **options: Any) -> Any:
            return _or_traced(plain, convert)(*values, **options)

        def __instancecheck__(cls, value: Any) -> bool:
            if type(value) is not Value:
                return isinstance(value, plain)
            return value.dtype.kind in kinds if kinds else value.dtype.type is plain

        def __getattr__(cls, name: str) -> Any:
            return getattr(plain, name)

        def __eq__(cls, other: object) -> bool:
            return other is cls or plain == other

        def __hash__(cls) -> int:
            return hash(plain)

    return StandsIn(plain.__name__, (), {"dtype": numpy.dtype(plain)})


def _ufunc(name: str, convert: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *values: getattr(numpy, name)(*map(convert, values))


def _logarithm(convert: Callable[[Any], Any], plain: Callable[[Any], Any]) -> Callable[..., Any]:
    log = _or_traced(plain, _ufunc("log", convert))
    return lambda value, base=None: log(value) if base is None else log(value) / log(base)


def _missing(name: str) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> Any:
        raise Untraceable(f"ndfuse has no operation for `{name}`")

    return refuse


def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    bound = numpy.maximum(rel_tol * numpy.maximum(abs(a), abs(b)), abs_tol)
    return (a == b) | (numpy.isfinite(a) & numpy.isfinite(b) & (abs(a - b) <= bound))


def _replacements() -> dict[Any, Any]:
    traced: dict[Any, Callable[..., Any]] = {}
    for module, convert in ((math, _real), (cmath, _complex)):
        for name, ufunc in ({name: name for name in _SAME_NAME.split()} | _OTHER_NAME).items():
            if hasattr(module, name):
                traced[getattr(module, name)] = _ufunc(ufunc, convert)
        traced[module.log] = _logarithm(convert, module.log)
        traced[module.isclose] = _is_close
    traced |= {getattr(math, name): _missing(f"math.{name}") for name in ("erf", "erfc", "gamma", "lgamma")}
    traced |= {
        math.hypot: lambda *values: functools.reduce(numpy.hypot, map(_real, values[1:]), abs(_real(values[0]))),
        math.ldexp: lambda value, power: numpy.ldexp(_real(value), power),
        math.gcd: lambda *values: abs(functools.reduce(numpy.gcd, values)),
        math.lcm: lambda *values: abs(functools.reduce(numpy.lcm, values)),
        cmath.phase: numpy.angle,
    }
    replacements: dict[Any, Any] = {plain: _or_traced(plain, function) for plain, function in traced.items()}
    for dtype in map(numpy.dtype, "?bhilqBHILQefdFD"):
        replacements[dtype.type] = _type_or_traced(dtype.type, functools.partial(Value.astype, dtype=dtype), "")
    return replacements | {
        builtins.min: _extreme(min, lambda other, best: other < best),
        builtins.max: _extreme(max, lambda other, best: other > best),
        bool: _type_or_traced(bool, lambda value: value.astype(bool), "b"),
        int: _type_or_traced(int, math.trunc, "biu"),
        float: _type_or_traced(float, _real, "f"),
        complex: _type_or_traced(complex, _complex, "c"),
    }


# By the address of what they stand for, since not every object can be hashed.
REPLACEMENTS = {id(plain): replacement for plain, replacement in _replacements().items()}
