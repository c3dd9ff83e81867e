"""How two arrays or two printed lines differ, and whether rounding explains it."""

import enum
import math
import re
from typing import Any, NamedTuple

import numpy


class Grade(enum.IntEnum):
    SAME = 0
    ROUNDING = 1
    # It may have an innocent cause, which cannot be proved.
    DOUBTFUL = 2
    DIFFERENT = 3


class Difference(NamedTuple):
    grade: Grade
    text: str = ""


_SAME = Difference(Grade.SAME)
_ELEMENTS_AT_A_TIME = 1 << 18
# What rounding leaves of a difference between numbers near 1, such as a residual, is below this.
_NEAR_ZERO = 1e-12
_NEAR_ZERO_TEXT = "both are near zero, as a residual is"

_NUMBER = re.compile(r"(0x[0-9a-f]{6,}|(?:[-+]|(?<![\w.]))(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)
_BEFORE_A_TIME = re.compile(r"(?i)(time\w*|elapsed|took|duration|speed-?up)\W*(\(\w+\)\W*)?$|\b\d\d?:(\d\d:)?$")
_AFTER_A_TIME = re.compile(r"(?i)\s*([nuµm]?s|secs?|(milli|micro)?seconds?|min(utes?)?|\w*/s|\w?flops?)\b|:\d\d\b")


def of_arrays(numpys: Any, ours: Any) -> Difference:
    if (numpys.dtype, numpys.shape) != (ours.dtype, ours.shape):
        forms = [f"{array.dtype}{list(array.shape)}" for array in (numpys, ours)]
        return Difference(Grade.DIFFERENT, "it is {} on NumPy, and {} on ndfuse".format(*forms))
    if numpys.dtype.names:
        grade, text, field = max((*of_arrays(numpys[name], ours[name]), name) for name in numpys.dtype.names)
        return Difference(grade, f"in the field {field!r}, {text}")
    with numpy.errstate(all="ignore"):
        return _of_elements(numpys.reshape(-1), ours.reshape(-1), numpys.shape)


def _of_elements(numpys: Any, ours: Any, shape: tuple[int, ...]) -> Difference:
    parts = [slice(start, start + _ELEMENTS_AT_A_TIME) for start in range(0, numpys.size, _ELEMENTS_AT_A_TIME)]
    is_inexact = numpys.dtype.kind in "fc"
    scale = max((_largest(numpys[part]) for part in parts), default=0.0) if is_inexact else 0.0
    count, first, largest, are_near_zero, is_same = 0, 0, 0.0, is_inexact and scale < _NEAR_ZERO, True
    for part in parts:
        a, b = numpys[part], ours[part]
        wrong = (a != b) & ((a == a) | (b == b))
        is_same &= not wrong.any()
        if is_inexact and wrong.any():
            # Half of an element's digits may differ. One that is small beside the rest may come of a cancellation.
            epsilon, gap = float(numpy.finfo(a.dtype).eps), abs(a - b)
            wrong &= ~(numpy.isfinite(gap) & (gap <= epsilon**0.5 * abs(a) + epsilon**0.75 * scale))
            largest = max(largest, _largest(gap))
            are_near_zero &= bool((gap[wrong] < _NEAR_ZERO).all())
        if not count and wrong.any():
            first = part.start + int(wrong.argmax())
        count += int(wrong.sum())
    if not count:
        return _SAME if is_same else Difference(Grade.ROUNDING, f"by up to {largest:.2g}, in values up to {scale:.2g}")
    text = f"{numpys[first]!s} on NumPy, and {ours[first]!s} on ndfuse"
    if shape:
        index = [int(at) for at in numpy.unravel_index(first, shape)]
        text = f"{count} of {numpys.size} elements, of which the first, {index}, is {text}"
    if are_near_zero:
        return Difference(Grade.DOUBTFUL, f"{text}; {_NEAR_ZERO_TEXT}")
    return Difference(Grade.DIFFERENT, text)


def _largest(values: Any) -> float:
    return float(abs(values[numpy.isfinite(values)]).max(initial=0))


def of_lines(numpys: str, ours: str) -> Difference:
    if numpys == ours:
        return _SAME
    # Words and numbers take turns. NumPy pads numbers to one width, so a changed digit may move the spaces.
    a, b = _NUMBER.split(numpys), _NUMBER.split(ours)
    words = [["".join(word.split()) for word in pieces[::2]] for pieces in (a, b)]
    if words[0] != words[1] or a[1::2] == b[1::2]:
        return Difference(Grade.DIFFERENT)
    found = []
    for at in range(1, len(a), 2):
        difference = _of_numbers(a[at], b[at])
        before, after = "".join(a[max(0, at - 5) : at]), "".join(a[at + 1 : at + 3])
        if difference.grade > Grade.ROUNDING and (_BEFORE_A_TIME.search(before) or _AFTER_A_TIME.match(after)):
            difference = Difference(Grade.DOUBTFUL, "it looks like a printed time, which is another in each run")
        found.append(difference)
    return max(found)


def _of_numbers(numpys: str, ours: str) -> Difference:
    if numpys == ours:
        return _SAME
    if numpys.startswith("0x") and ours.startswith("0x"):
        return Difference(Grade.DOUBTFUL, "it looks like an address, which is another in each run")
    if "x" in numpys + ours or all(text.lstrip("+-").isdigit() for text in (numpys, ours)):
        return Difference(Grade.DIFFERENT)
    a, b = float(numpys), float(ours)
    size = max(abs(a), abs(b))
    digits = max(len(re.sub(r"\D", "", text.lower().partition("e")[0]).lstrip("0")) for text in (numpys, ours))
    # A float32 prints in at most nine digits, unless it was made a float64 first.
    with numpy.errstate(all="ignore"):
        may_be_single = digits <= 9 or all(float(numpy.float32(value)) == value for value in (a, b))
    allowed = size * (1e-5 if may_be_single else 1.5e-8)
    # The least change may tip the last printed digit. Among very few digits, that is more likely a true difference.
    if digits >= 4 and 0 < size < math.inf:
        allowed = max(allowed, 1.01 * 10.0 ** (math.floor(math.log10(size)) + 1 - digits))
    if abs(a - b) <= allowed < math.inf:
        return Difference(Grade.ROUNDING)
    return Difference(Grade.DOUBTFUL, _NEAR_ZERO_TEXT) if size < _NEAR_ZERO else Difference(Grade.DIFFERENT)
