"""`ndfuse.elementwise`: a scalar function, traced once and replayed as array operations, which fuse as any do."""

import copy
import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy

from .._composed.common import SILENT
from .._functions import stand_in
from .._native import ndarray, use
from .paths import Trace, explore, refusal
from .scope import Scope, Traceable, is_fixed
from .values import VIEWS, Graph, Untraceable, Value, identity_of, is_constant

_MOST_PROGRAMS = 32

_asarray, _copyto, _full = stand_in(numpy.asarray), stand_in(numpy.copyto), stand_in(numpy.full)
_broadcast_to = stand_in(numpy.broadcast_to)


class _Program:
    """The steps that compute a trace's results. Each lets go of the values that no later one needs."""

    def __init__(self, graph: Graph, trace: Trace, scope: Scope) -> None:
        self.trace, self.scope = trace, scope
        wanted = [*trace.results, *(truth for truth, _ in trace.failures)]
        needed = {value.number for value in wanted if type(value) is Value}
        self._steps = []
        for value in reversed(graph.values):
            if value.number in needed and (function := value.function):
                places = [(at, each.number) for at, each in enumerate(value.operands) if type(each) is Value]
                last_used = {number for _, number in places} - needed
                needed |= last_used
                is_numpys = isinstance(function, (numpy.ufunc, type(numpy.where)))
                is_silent = value.number not in trace.unconditional
                step = (stand_in(function) if is_numpys else function, value.operands, places, is_silent)
                self._steps.append((value.number, *step, last_used))
        self._steps.reverse()

    def run(self, arrays: list[Any], shape: tuple[int, ...]) -> list[Any]:
        values, silent = dict(enumerate(arrays)), SILENT.copy()
        for number, function, operands, places, is_silent, last_used in self._steps:
            arguments = list(operands)
            for at, source in places:
                arguments[at] = values[source]
            values[number] = silent.run(function, *arguments) if is_silent else function(*arguments)
            for source in last_used:
                del values[source]
        for truth, error in self.trace.failures:
            if 0 not in shape and values[truth.number].any():
                raise copy.copy(error).with_traceback(error.__traceback__)
        results = []
        for value, dtype in zip(self.trace.results, self.trace.dtypes, strict=True):
            if type(value) is not Value:
                results.append(_full(shape, value, dtype))
                continue
            result = values[value.number]
            is_own = value.function is not None and value.function not in VIEWS
            if not is_own or result.shape != shape or any(result is other for other in results):
                result = _broadcast_to(_asarray(result), shape).copy("K")
            results.append(result)
        return results


def _is_array(value: Any) -> bool:
    # An integer stays itself, so that it can bound a loop.
    return isinstance(value, list) or (hasattr(value, "__array__") and not isinstance(value, (type, numpy.integer)))


class Elementwise(Traceable):
    """A scalar function as a ufunc. See `ndfuse.elementwise`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._programs: dict[Hashable, _Program] = {}

    def __repr__(self) -> str:
        return f"<ndfuse.elementwise {getattr(self, '__name__', self.__wrapped__)!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        wrapped: Any = self.__wrapped__
        # As a decorator, this has taken the function's name.
        if getattr(wrapped, "__globals__", {}).get(getattr(wrapped, "__qualname__", None)) is self:
            return str(wrapped.__qualname__)
        return elementwise, (wrapped,)

    def __call__(self, *args: Any, out: Any = None, **keywords: Any) -> Any:
        given = [*args, *keywords.values()]
        if any(type(value) is Value for value in given):
            return Scope().translate(self.__wrapped__)(*args, **keywords)
        outputs = () if out is None else out if type(out) is tuple else (out,)
        places = [at for at, value in enumerate(given) if _is_array(value)]
        if not places:
            places = [at for at, value in enumerate(given) if is_constant(value)][:1]
        device = next((value.device for value in (*given, *outputs) if type(value) is ndarray), None)
        if device is None:
            return self._apply(given, list(keywords), places, outputs)
        with use(device):
            return self._apply(given, list(keywords), places, outputs)

    def _apply(self, given: list[Any], names: list[str], places: list[int], outputs: tuple[Any, ...]) -> Any:
        arrays = [given[at] for at in places]
        if any(type(each) is not ndarray and hasattr(type(each), "filled") for each in arrays):
            raise TypeError("an elementwise function would lose the mask of a masked array")
        arrays = [
            each if type(each) is ndarray or isinstance(each, numpy.generic) else _asarray(each) for each in arrays
        ]
        for array in arrays:
            if array.dtype.kind not in "biufc":
                raise TypeError(f"an elementwise function takes arrays of numbers, not of {array.dtype}")
        for output in outputs:
            if output is not None and not isinstance(output, ndarray):
                raise TypeError(f"`out` must be an array or a tuple of arrays, not {type(output).__name__}")
        shapes = {each.shape for each in (*arrays, *outputs) if each is not None}
        shape = shapes.pop() if len(shapes) == 1 else numpy.broadcast_shapes(*shapes)
        program = self._program(given, names, dict(zip(places, (array.dtype for array in arrays), strict=True)))
        _check_outputs(outputs, program.trace, shape)
        results = program.run(arrays, shape)
        for at, result in enumerate(results):
            if outputs and outputs[at] is not None:
                _copyto(outputs[at], result)
                results[at] = outputs[at]
            elif not shape:
                results[at] = result[()]
        return tuple(results) if program.trace.is_tuple else results[0]

    def _program(self, given: list[Any], names: list[str], dtypes: dict[int, numpy.dtype[Any]]) -> _Program:
        constants = [value for at, value in enumerate(given) if at not in dtypes]
        key = (*names, *dtypes.items(), *map(identity_of, constants)) if all(map(is_fixed, constants)) else None
        program = self._programs.get(key)
        if program is not None and program.scope.is_current():
            return program
        graph, scope = Graph(), Scope()
        try:
            function = scope.translate(self.__wrapped__)
            values = [
                graph.add(None, (), dtypes[at]) if at in dtypes else scope.translate(v) for at, v in enumerate(given)
            ]
            count = len(values) - len(names)
            call = functools.partial(function, *values[:count], **dict(zip(names, values[count:], strict=True)))
            program = _Program(graph, explore(graph, call), scope)
        except Untraceable as error:
            raise refusal(self.__wrapped__, error) from None
        if len(self._programs) >= _MOST_PROGRAMS:
            self._programs.clear()
        if key is not None and not scope.is_volatile:
            self._programs[key] = program
        return program


def _check_outputs(outputs: tuple[Any, ...], trace: Trace, shape: tuple[int, ...]) -> None:
    if outputs and len(outputs) != len(trace.dtypes):
        raise ValueError(f"`out` must have one entry for each of the {len(trace.dtypes)} results, not {len(outputs)}")
    for output, dtype in zip(outputs, trace.dtypes, strict=False):
        if output is None:
            continue
        if output.shape != shape:
            raise ValueError(f"an output of shape {output.shape} does not match the broadcast shape {shape}")
        if not output.flags.writeable:
            raise ValueError("output array is read-only")
        if not numpy.can_cast(dtype, output.dtype, "same_kind"):
            raise TypeError(f"cannot cast a result from {dtype} to {output.dtype} with casting rule 'same_kind'")


def elementwise(function: Callable[..., Any]) -> Elementwise:
    """Make a ufunc of a function on numbers. It runs on every device, and fuses with the operations around it.

        @ndfuse.elementwise
        def huber(x, delta=1.0):
            return 0.5 * x * x if abs(x) <= delta else delta * (abs(x) - 0.5 * delta)

    Arrays are broadcast, and the function sees their elements as NumPy's scalars. Other arguments reach it as they
    are. It may branch, loop up to a constant bound, use `math` and NumPy's ufuncs, and return a tuple. `out=` takes
    an array for each result.

    The function is traced, once along each of its paths, so it must have no effect but its result. It is traced again
    when anything that it read may have changed. What cannot be traced is a `TypeError` that names the line.
    """
    if not callable(function):
        raise TypeError(f"ndfuse.elementwise takes a function, not {type(function).__name__}")
    return Elementwise(function)
