"""What a traced function computes with: values that record operations, and ask which way a branch goes."""

import contextvars
import operator
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy

from .._composed.common import NUMBERS, SILENT
from .._functions import stand_in

MOST_OPERATIONS = 20_000
MOST_BRANCHES = 500


class Untraceable(BaseException):
    """The function does something that a kernel cannot. Its own `except Exception` must not hide that."""


def cast(value: Any, dtype: numpy.dtype[Any]) -> Any:
    return value.astype(dtype)


def is_constant(value: Any) -> bool:
    return isinstance(value, (*NUMBERS, numpy.number, numpy.bool_))


def identity_of(operand: Any) -> object:
    """Tell operands apart, as `==` does not tell 1 from 1.0, nor 0.0 from -0.0."""
    return id(operand) if type(operand) is Value else (type(operand), repr(operand))


class Graph:
    """The operations of all paths through a function, each once, and the path that is being followed."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self._known: dict[Hashable, Value] = {}
        self.start_path([])

    def start_path(self, choices: list[bool]) -> None:
        """Follow these choices, and after them take every branch as true."""
        self.choices = choices
        self.decided: dict[int, tuple[Value, bool]] = {}
        self.visited: set[int] = set()

    def add(self, function: Callable[..., Any] | None, operands: tuple[Any, ...], dtype: numpy.dtype[Any]) -> "Value":
        if len(self.values) == MOST_OPERATIONS:
            raise Untraceable(f"it has more than {MOST_OPERATIONS} operations")
        self.values.append(Value(len(self.values), function, operands, dtype))
        return self.values[-1]

    def apply(self, function: Callable[..., Any], *operands: Any) -> "Value":
        key = (function, *map(identity_of, operands))
        value = self._known.get(key)
        if value is None:
            # NumPy itself, on no elements, says what type the result has or why there is none.
            empty = [numpy.empty(0, each.dtype) if type(each) is Value else each for each in operands]
            dtype = SILENT.copy().run(function, *empty).dtype
            value = self._known[key] = self.add(function, operands, dtype)
        self.visited.add(value.number)
        return value

    def decide(self, condition: "Value") -> bool:
        if condition.number not in self.decided:
            if len(self.decided) == MOST_BRANCHES:
                raise Untraceable(f"one path meets over {MOST_BRANCHES} branches. A loop needs a constant bound")
            if len(self.decided) == len(self.choices):
                self.choices.append(True)
            self.decided[condition.number] = (condition, self.choices[len(self.decided)])
        return self.decided[condition.number][1]

    def on_this_path(self) -> Any:
        """Return a value that is true of the elements that have come this way."""
        truth: Any = True
        for condition, choice in self.decided.values():
            step = condition if choice else self.apply(numpy.logical_not, condition)
            truth = step if truth is True else self.apply(numpy.logical_and, truth, step)
        return truth


GRAPH: contextvars.ContextVar[Graph] = contextvars.ContextVar("graph")


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    """Record one of NumPy's elementwise functions, on operands of which at least one is traced."""
    graph = GRAPH.get(None)
    operands = tuple(_operand(each, graph) for each in operands)
    assert graph is not None
    if function is numpy.power and type(operands[1]) is Value and operands[1].dtype.kind == "i" and graph.decided:
        # A negative power of an integer is an error, which elements on other paths must not meet.
        operands = (operands[0], graph.apply(numpy.where, graph.on_this_path(), operands[1], 0))
    return graph.apply(function, *operands)


def _operand(value: Any, graph: Graph | None) -> Any:
    if type(value) is Value:
        if graph is None or value.number >= len(graph.values) or graph.values[value.number] is not value:
            raise TypeError("a value from inside an elementwise function was kept, and used after its call")
        return value
    if is_constant(value):
        return value if isinstance(value, numpy.generic) or type(value) in NUMBERS else value + 0
    if isinstance(value, numpy.dtype):
        return value
    if getattr(value, "shape", None) == ():
        return _operand(numpy.asarray(value)[()].astype(value.dtype), graph)
    advice = ". Pass an array as an argument" if hasattr(value, "shape") else ""
    raise Untraceable(f"it computes with a {type(value).__name__}, which is not a number{advice}")


def _part(ufunc: numpy.ufunc, index: int) -> Callable[[Any], Any]:
    return lambda x: (ufunc if type(x) is numpy.ndarray else stand_in(ufunc))(x)[index]


_fraction, _whole = _part(numpy.modf, 0), _part(numpy.modf, 1)
_mantissa, _exponent = _part(numpy.frexp, 0), _part(numpy.frexp, 1)
_REAL, _IMAG = operator.attrgetter("real"), operator.attrgetter("imag")
# These give views of their operands.
VIEWS = (_REAL, _IMAG)
_PAIRS: dict[Any, Callable[..., Any]] = {
    numpy.divmod: lambda x, y: (apply(numpy.floor_divide, x, y), apply(numpy.remainder, x, y)),
    numpy.modf: lambda x: (apply(_fraction, x), apply(_whole, x)),
    numpy.frexp: lambda x: (apply(_mantissa, x), apply(_exponent, x)),
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    numpy.where: lambda condition, x, y: apply(numpy.where, condition, x, y),
    numpy.clip: lambda a, a_min=None, a_max=None: _clip(a, a_min, a_max),
    numpy.round: lambda a, decimals=0: apply(numpy.round, a, operator.index(decimals)),
    numpy.isclose: lambda a, b, rtol=1e-5, atol=1e-8: apply(numpy.isclose, a, b, rtol, atol),
    numpy.real: _REAL,
    numpy.imag: _IMAG,
    numpy.angle: lambda z: apply(numpy.angle, z),
    numpy.sinc: lambda x: apply(numpy.sinc, x),
}


def _clip(value: Any, low: Any, high: Any) -> Any:
    value = value if low is None else numpy.maximum(value, low)
    return value if high is None else numpy.minimum(value, high)


def _refusal(reason: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(reason)

    return refuse


class Value:
    """A number that differs from element to element. It follows the rules of NumPy's scalars."""

    __slots__ = ("dtype", "function", "number", "operands")
    shape, ndim, size = (), 0, 1

    def __init__(
        self, number: int, function: Callable[..., Any] | None, operands: tuple[Any, ...], dtype: numpy.dtype[Any]
    ) -> None:
        self.number, self.function, self.operands, self.dtype = number, function, operands, dtype

    def __repr__(self) -> str:
        return f"<traced {self.dtype}>"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __bool__(self) -> bool:
        condition = self if self.dtype.kind == "b" else apply(numpy.not_equal, self, 0)
        return GRAPH.get().decide(condition)

    def __array_ufunc__(self, ufunc: numpy.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or (ufunc.nout > 1 and ufunc not in _PAIRS):
            raise Untraceable(f"`{ufunc.__name__}` can only be called on numbers, with no options")
        return _PAIRS[ufunc](*inputs) if ufunc.nout > 1 else apply(ufunc, *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if function not in _FUNCTIONS:
            raise Untraceable(f"`{function.__name__}` is not an elementwise function")
        return _FUNCTIONS[function](*arguments, **keywords)

    def astype(self, dtype: Any) -> Any:
        dtype = numpy.dtype(dtype)
        return self if dtype == self.dtype else apply(cast, self, dtype)

    def conjugate(self) -> Any:
        return apply(numpy.conjugate, self) if self.dtype.kind == "c" else self

    conj = conjugate

    @property
    def real(self) -> Any:
        return apply(_REAL, self) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Any:
        return apply(_IMAG, self) if self.dtype.kind == "c" else self.dtype.type(0)

    def whole(self, rounding: numpy.ufunc) -> Any:
        """Round to an integer type, as Python's functions do."""
        if self.dtype.kind == "c":
            raise TypeError("a complex number cannot be rounded to an integer")
        if self.dtype == numpy.uint64:
            return self
        return (apply(rounding, self) if self.dtype.kind == "f" else self).astype(numpy.int64)

    def __round__(self, digits: int | None = None) -> Any:
        return self.whole(numpy.rint) if digits is None else apply(numpy.round, self, operator.index(digits))

    def __floor__(self) -> Any:
        return self.whole(numpy.floor)

    def __ceil__(self) -> Any:
        return self.whole(numpy.ceil)

    def __trunc__(self) -> Any:
        return self.whole(numpy.trunc)

    __index__ = _refusal("an index or the bound of a range must be the same for all elements")
    __hash__ = _refusal("a key of a dict or a set must be the same for all elements")
    __float__ = __int__ = __complex__ = __array__ = _refusal("it calls something that takes only a plain number")
    __iter__ = __getitem__ = __len__ = _refusal("its arguments are single numbers, not sequences")


def _add_operators() -> None:
    def forward(ufunc: numpy.ufunc) -> Callable[..., Any]:
        return lambda *operands: ufunc(*operands) if ufunc.nout > 1 else apply(ufunc, *operands)

    def reflected(ufunc: numpy.ufunc) -> Callable[..., Any]:
        return lambda value, other: forward(ufunc)(other, value)

    def equality(ufunc: numpy.ufunc) -> Callable[..., Any]:
        return lambda value, other: (
            NotImplemented if other is None or type(other) is str else apply(ufunc, value, other)
        )

    both = "add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder divmod:divmod"
    both += " pow:power lshift:left_shift rshift:right_shift and:bitwise_and or:bitwise_or xor:bitwise_xor"
    one = "lt:less le:less_equal gt:greater ge:greater_equal neg:negative pos:positive abs:absolute invert:invert"
    tables = ((both, "", forward), (both, "r", reflected), (one, "", forward), ("eq:equal ne:not_equal", "", equality))
    for table, prefix, make in tables:
        for name, ufunc in (pair.split(":") for pair in table.split()):
            setattr(Value, f"__{prefix}{name}__", make(getattr(numpy, ufunc)))


_add_operators()
