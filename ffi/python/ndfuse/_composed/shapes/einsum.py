"""`einsum`, as views, matrix products, and sums of products that fuse.

A call is planned once for its subscripts and its operands' layouts. An axis is known by its label, and one of length 1
has none, which is all that broadcasting takes.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy

from ..._native import iteration_order, ndarray, restride
from .._registry import composes
from .common import SILENT

# A stack of smaller matrix products than this, in multiplications, is faster as one sum of products.
_SMALLEST_STACKED_PRODUCT = 256
_MOST_LABELS = 32

# Computes an array from the call's operands.
_Step = Callable[[Sequence[Any]], Any]


class _Term(NamedTuple):
    labels: str
    compute: _Step

    def then(self, labels: str, change: Callable[[Any], Any]) -> "_Term":
        compute = self.compute
        return _Term(labels, lambda operands: change(compute(operands)))

    def ordered(self, labels: str) -> "_Term":
        """Return it with its axes in the order that they have among these."""
        own = "".join(label for label in labels if label in self.labels)
        axes = tuple(map(self.labels.index, own))
        return self if own == self.labels else self.then(own, methodcaller("transpose", axes))


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str] | None:
    """Return the labels of each operand and of the result, with labels beyond ASCII for the axes of an ellipsis."""
    inputs, arrow, output = subscripts.partition("->")
    terms = inputs.split(",")
    if len(terms) != len(ranks) or not all(re.fullmatch(r"[a-zA-Z ]*(\.\.\.)?[a-zA-Z ]*", t) for t in [*terms, output]):
        return None
    terms, output = [term.replace(" ", "") for term in terms], output.replace(" ", "")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(count < 0 or (count > 0 and "..." not in term) for term, count in zip(terms, spare, strict=True)):
        return None
    stack = "".join(chr(0x100 + axis) for axis in range(max(spare)))
    if not arrow:
        output = "..." + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    elif stack and "..." not in output:
        return None
    terms = [term.replace("...", stack[len(stack) - count :]) for term, count in zip(terms, spare, strict=True)]
    output = output.replace("...", stack)
    return (terms, output) if len(set(output)) == len(output) and set(output) <= set("".join(terms)) else None


class _Planner:
    def __init__(self, extents: dict[str, int], dtype: Any) -> None:
        self.extents = extents
        self.dtype = dtype

    def size(self, labels: Any) -> int:
        return math.prod(self.extents[label] for label in labels)

    def shaped(self, term: _Term, groups: Sequence[str]) -> _Term:
        """Return a term with one axis for each group of labels, which merges those of them that it has."""
        term = term.ordered("".join(groups))
        shape = tuple(self.size(label for label in group if label in term.labels) for group in groups)
        unchanged = not term.labels or shape == tuple(self.extents[label] for label in term.labels)
        return term if unchanged else term.then(term.labels, methodcaller("reshape", shape))

    def summed(self, term: _Term, kept: str) -> _Term:
        axes = tuple(axis for axis, label in enumerate(term.labels) if label not in kept)
        left = "".join(label for label in term.labels if label in kept)
        return term.then(left, methodcaller("sum", axes, self.dtype)) if axes else term

    def product(self, a: _Term, b: _Term, kept: str) -> _Term:
        """Multiply two terms, and sum over the labels that are not kept. Those that are come in that order."""
        a, b = self.summed(a, kept + b.labels), self.summed(b, kept + a.labels)
        inner = "".join(label for label in a.labels if label not in kept)
        stack = "".join(label for label in kept if label in a.labels and label in b.labels)
        rows = "".join(label for label in kept if label in a.labels and label not in stack)
        columns = "".join(label for label in kept if label in b.labels and label not in stack)
        if rows and columns and kept.index(columns[-1]) < kept.index(rows[-1]):
            a, b, rows, columns = b, a, columns, rows
        if stack:
            is_matmul = inner and (rows or columns) and self.size(rows + inner + columns) >= _SMALLEST_STACKED_PRODUCT
        else:
            is_matmul = inner and (rows or columns or len(inner) == 1)
        if not is_matmul:
            longer, shorter = sorted((a.labels, b.labels), key=len, reverse=True)
            labels = longer + "".join(label for label in shorter if label not in longer)
            labels = labels if inner else "".join(label for label in kept if label in labels)
            left, right = self.shaped(a, labels).compute, self.shaped(b, labels).compute
            return self.summed(_Term(labels, lambda operands: left(operands) * right(operands)), kept)
        # With no stack, a vector can stay one.
        down, across = [[group] if group or stack else [] for group in (rows, columns)]
        left, right = self.shaped(a, [*stack, *down, inner]).compute, self.shaped(b, [*stack, inner, *across]).compute
        labels = stack + rows + columns
        matrices = _Term(labels, lambda operands: left(operands) @ right(operands))
        if all(len(group) == 1 for group in down + across):
            return matrices
        return matrices.then(labels, methodcaller("reshape", tuple(self.extents[label] for label in labels)))

    def contracted(self, terms: list[_Term], output: str) -> _Term:
        """Multiply the terms in pairs, each time those that give the smallest array."""

        def needed(pair: tuple[int, int]) -> str:
            others = output + "".join(term.labels for at, term in enumerate(terms) if at not in pair)
            return "".join(dict.fromkeys(others))

        def result_size(pair: tuple[int, int]) -> int:
            return self.size(set(terms[pair[0]].labels + terms[pair[1]].labels) & set(needed(pair)))

        while len(terms) > 1:
            first, second = min(combinations(range(len(terms)), 2), key=result_size)
            terms[first] = self.product(terms[first], terms[second], needed((first, second)))
            del terms[second]
        return self.summed(terms[0], output)


def _view(at: int, labels: str, extents: dict[str, int], steps: dict[str, int]) -> _Term:
    shape, strides = tuple(extents[label] for label in labels), tuple(steps.get(label, 0) for label in labels)
    return _Term(labels, lambda operands: restride(operands[at], shape, strides, True))


@lru_cache(maxsize=512)
def _plan(subscripts: str, *layouts: tuple[tuple[int, ...], tuple[int, ...], Any]) -> _Step | None:
    if (parsed := _parse(subscripts, [len(shape) for shape, _, _ in layouts])) is None:
        return None
    inputs, output = parsed
    extents: dict[str, int] = {}
    # For each operand, its stride along each label that it steps along.
    steps: list[dict[str, int]] = [{} for _ in inputs]
    for labels, (shape, strides, _), own_steps in zip(inputs, layouts, steps, strict=True):
        for label, extent, stride in zip(labels, shape, strides, strict=True):
            if extent != shape[labels.index(label)] or extent == 0:
                return None
            if extent > 1:
                if extents.get(label, 1) not in (1, extent):
                    return None
                own_steps[label] = own_steps.get(label, 0) + stride
            extents[label] = max(extent, extents.get(label, 1))
    if len(inputs) == 1 and output and set(output) == set(extents):
        return _view(0, output, extents, steps[0]).compute

    dtype = numpy.result_type(*[dtype for _, _, dtype in layouts])
    walked = output + "".join(sorted(label for label in extents if label not in output))
    # Products of float16 are added in float32.
    if dtype == numpy.float16 or len(walked) > _MOST_LABELS:
        return None
    order = iteration_order([[own.get(label, 0) for label in walked] for own in steps])
    stored = "".join(walked[axis] for axis in order if axis < len(output) and extents[walked[axis]] > 1)
    if output and not stored:
        return None

    terms = []
    for at, (labels, own_steps, (_, _, own_dtype)) in enumerate(zip(inputs, steps, layouts, strict=True)):
        live = "".join(own_steps)
        term = _Term(live, itemgetter(at)) if live == labels else _view(at, live, extents, own_steps)
        terms.append(term if own_dtype == dtype else term.then(live, methodcaller("astype", dtype)))
    planner = _Planner(extents, dtype)
    result = planner.contracted(terms, stored)
    if not output:
        return result.then("", lambda value: value[()] if type(value) is ndarray else value).compute
    # A lone operand may have lost only axes of length 1, and must still be copied.
    copy = len(terms) == 1 and result is terms[0]
    if len(stored) > 1 or copy:
        result = result.ordered(stored).then(stored, methodcaller("astype", dtype, "C", copy=copy))
    return planner.shaped(result, output).compute


@composes(numpy.einsum)
def einsum(subscripts: Any = None, /, *operands: Any, optimize: Any = False, **others: Any) -> Any:
    if type(subscripts) is not str or others or not (type(optimize) is bool or optimize in ("greedy", "optimal")):
        return NotImplemented
    layouts = [(a.shape, a.strides, a.dtype) for a in operands if type(a) is ndarray]
    if not layouts or len(layouts) < len(operands) or (compute := _plan(subscripts, *layouts)) is None:
        return NotImplemented
    # NumPy's own loops report no floating-point errors.
    return SILENT.copy().run(compute, operands)
