"""Kernels from C source, for OpenCL and CUDA devices."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy

from .. import _native


def _results(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _with_outputs(arguments: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
    return arguments if out is None else (*arguments, *(out if type(out) is tuple else (out,)))


def _integers(value: Any) -> list[int]:
    return [operator.index(each) for each in (value if isinstance(value, (tuple, list)) else (value,))]


def _counts(name: str, value: Any) -> list[int]:
    counts = _integers(value)
    if any(count < 0 for count in counts):
        raise ValueError(f"{name} cannot be negative, as {value} is")
    return counts


class _Kernel:
    name: str
    _remake: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()

    def __repr__(self) -> str:
        return f"<ndfuse.{type(self).__name__} {self.name!r}>"


class ElementwiseKernel(_Kernel):
    """C statements that run once for each element of the broadcast arguments.

        ElementwiseKernel("T a, T x, T y", "y += a * x")
        ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "squared_diff")

    In the first form the outputs are the parameters that the code assigns to. In the second they have a list of their
    own. A parameter's type is a dtype, a C type, or one letter for any type. A `raw` parameter is a whole array in C
    order, which the code indexes itself, with `i` and `_ind.size()`; nothing checks those indices. The `preamble` may
    define functions.
    """

    def __init__(
        self, args: str, expression: str, operation: str | None = None, name: str = "kernel", *, preamble: str = ""
    ) -> None:
        outputs, code = (None, expression) if operation is None else (expression, operation)
        self.name = name
        self._kernel = _native.ElementwiseKernel(name, args, outputs, code, preamble)
        self._remake = functools.partial(type(self), args, expression, operation, name, preamble=preamble)

    def __call__(self, *args: Any, out: Any = None, size: int | None = None) -> Any:
        """Return the output, or a tuple of them. Those left off the end are made. All-raw arguments need a `size`."""
        count = None if size is None else _counts("size", operator.index(size))[0]
        return _results(self._kernel.call(_with_outputs(args, out), count))


class ReductionKernel(_Kernel):
    """C expressions that map each element, combine the values along some axes, and map each total.

        ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm")

    `reduce_expr` combines `a` and `b`, in any order, starting from `identity`. `post_map_expr` assigns to the outputs
    from the total `a`. Totals have the type of the first output, unless `reduce_type` names another.
    """

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: str | float,
        name: str = "reduction",
        reduce_type: Any = None,
        *,
        preamble: str = "",
    ) -> None:
        if reduce_type is not None and not isinstance(reduce_type, str):
            reduce_type = numpy.dtype(reduce_type).name
        if not isinstance(identity, str):
            identity = str(identity).lower().replace("inf", "INFINITY").replace("nan", "NAN")
        texts = (in_params, out_params, map_expr, reduce_expr, post_map_expr, identity, name, reduce_type or "")
        self.name = name
        self._kernel = _native.ReductionKernel((*texts, preamble))
        self._remake = functools.partial(type(self), *texts, preamble=preamble)

    def __call__(
        self, *args: Any, out: Any = None, axis: int | Sequence[int] | None = None, keepdims: bool = False
    ) -> Any:
        """Return the output, or a tuple of them. Those left off the end are made."""
        axes = None if axis is None else _integers(axis)
        return _results(self._kernel.call(_with_outputs(args, out), axes, bool(keepdims)))


class RawKernel(_Kernel):
    """The `__global__` or `__kernel` function of this name in CUDA C or OpenCL C source.

    A pointer gets an array's elements in C order, and nothing checks its indices. Numbers are converted to the types
    that the function declares.
    """

    def __init__(self, code: str, name: str) -> None:
        self.name = name
        self._kernel = _native.RawKernel(code, name)
        self._remake = functools.partial(type(self), code, name)

    def __call__(
        self, grid: int | Sequence[int], block: int | Sequence[int], args: Sequence[Any], *, shared_mem: int = 0
    ) -> None:
        """Queue `grid` blocks of `block` threads, each with `shared_mem` bytes for an `extern __shared__` array."""
        if not isinstance(args, (tuple, list)):
            raise TypeError(f"the kernel's arguments must be a tuple, not {type(args).__name__}")
        shared_bytes = _counts("shared_mem", operator.index(shared_mem))[0]
        self._kernel.launch(_counts("grid", grid), _counts("block", block), args, shared_bytes)
