"""The report of `--compare`, and its exit status."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy

from .differences import Difference, Grade, of_arrays, of_lines

_MOST_SHOWN = 5
_MOST_CHARACTERS = 200
_WORDS = {Grade.ROUNDING: "differs by rounding", Grade.DOUBTFUL: "may differ", Grade.DIFFERENT: "differs"}


class Run(NamedTuple):
    status: int
    seconds: float
    # As `final_state` saves it.
    summary: dict[str, Any]
    output: Path
    errors: Path
    arrays: Path


class _Finding(NamedTuple):
    subject: str
    difference: Difference
    details: tuple[str, ...] = ()


def report(numpys: Run, ours: Run) -> int:
    ratio = numpys.seconds / ours.seconds
    speed = f"{ratio:.2f} times as fast" if ratio >= 1 else f"{1 / ratio:.2f} times as slow"
    _say(f"ndfuse: NumPy took {numpys.seconds:.2f} s and ndfuse {ours.seconds:.2f} s, which is {speed}")
    if ours.summary.get("kernels") == 0:
        _say("  ndfuse ran no kernel at all; --profile shows where the time went")
    grades = [_show_statuses(numpys, ours), _show("output", "line", _of_outputs(numpys, ours))]
    runs = {"NumPy": numpys, "ndfuse": ours}
    obstacles = [
        f"the run on {name} left no arrays: {run.summary['failure']}"
        for name, run in runs.items()
        if "failure" in run.summary
    ]
    if not obstacles:
        grades.append(_show("final arrays", "array", _of_final_arrays(numpys, ours)))
    if numpys.summary.get("kernels"):
        obstacles.append("the program imports ndfuse itself, so both runs used it; have it import numpy")
    if numpys.status and numpys.status == ours.status:
        obstacles.append("the program failed in both runs")
    # Other draws are a poor excuse for a failure in one run.
    unseeded = numpys.summary.get("unseeded") if numpys.status == ours.status else None
    status, verdict = _verdict(max(grades), obstacles, unseeded)
    _say(f"ndfuse: {verdict}")
    return status


def _verdict(grade: Grade, obstacles: list[str], unseeded: str | None) -> tuple[int, str]:
    if grade > Grade.ROUNDING and unseeded:
        return 3, f"the runs differ, but the program is not repeatable: it has no seed for {unseeded}"
    if grade is Grade.DIFFERENT:
        return 1, "; ".join(["the runs differ", *obstacles])
    if obstacles:
        return 2, f"the comparison is not complete: {'; '.join(obstacles)}"
    if grade is Grade.DOUBTFUL:
        return 3, "the runs agree, but for what cannot be judged"
    return 0, "the runs agree" + (", but for rounding" if grade else "")


def _say(line: str) -> None:
    """The program's text must not steer the terminal."""
    print("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line), file=sys.stderr)


def _show_statuses(numpys: Run, ours: Run) -> Grade:
    a, b = (f"signal {-run.status}" if run.status < 0 else run.status for run in (numpys, ours))
    _say(f"  exit status: {a} in both" if a == b else f"  exit status: {a} on NumPy, and {b} on ndfuse")
    if numpys.status:
        for line in numpys.errors.read_text(errors="replace").splitlines()[-1:]:
            _say(f"    NumPy's run ended with: {line}")
    return Grade.SAME if a == b else Grade.DIFFERENT


def _show(title: str, noun: str, findings: Iterator[_Finding]) -> Grade:
    """Print the counts, and the first findings of the worst grades."""
    counts = dict.fromkeys(Grade, 0)
    first: dict[Grade, list[_Finding]] = {grade: [] for grade in Grade}
    for finding in findings:
        counts[grade := finding.difference.grade] += 1
        if len(first[grade]) < _MOST_SHOWN:
            first[grade].append(finding)
    total, unequal = sum(counts.values()), [grade for grade in reversed(Grade) if grade and counts[grade]]
    parts = [f"{counts[grade]} {_WORDS[grade].replace('differs', 'differ', counts[grade] > 1)}" for grade in unequal]
    outcome = ", ".join(parts) or "the same"
    _say(f"  {title}: {total} {noun}{'s' * (total != 1)}, {outcome}" if total else f"  {title}: none")
    worst = [finding for grade in unequal for finding in first[grade]][:_MOST_SHOWN]
    for subject, (grade, text), details in worst:
        _say(f"    {subject} {_WORDS[grade]}" + (f": {text}" if text else ""))
        for detail in details:
            _say(f"      {detail}")
    return max(unequal, default=Grade.SAME)


def _of_outputs(numpys: Run, ours: Run) -> Iterator[_Finding]:
    # Bytes that are not text stay distinct.
    texts = [run.output.read_bytes().decode(errors="surrogateescape") for run in (numpys, ours)]
    a, b = (text.splitlines(keepends=True) for text in texts)
    # A changed digit can make NumPy wrap an array's rows elsewhere.
    if len(a) != len(b) and (whole := of_lines(*texts)).grade < Grade.DIFFERENT:
        yield _Finding("the text, which is wrapped differently,", whole)
        return
    for number, (theirs, mine) in enumerate(itertools.zip_longest(a, b), 1):
        difference = Difference(Grade.DIFFERENT) if None in (theirs, mine) else of_lines(theirs, mine)
        yield _Finding(f"line {number}", difference, _excerpts(theirs, mine) if difference.grade else ())


def _excerpts(numpys: str | None, ours: str | None) -> tuple[str, ...]:
    alike = next((at for at, (a, b) in enumerate(zip(numpys or "", ours or "", strict=False)) if a != b), 0)
    start = max(0, alike - _MOST_CHARACTERS // 2)

    def excerpt(line: str | None) -> str:
        if line is None:
            return "(no such line)"
        end = start + _MOST_CHARACTERS
        return "..." * (start > 0) + line[start:end].removesuffix("\n") + "..." * (len(line) > end)

    return f"NumPy:  {excerpt(numpys)}", f"ndfuse: {excerpt(ours)}"


def _of_final_arrays(numpys: Run, ours: Run) -> Iterator[_Finding]:
    a, b = numpys.summary["arrays"], ours.summary["arrays"]
    unread = [name for name in a if a[name] is None and b.get(name, 0) is None]
    if unread:
        _say(f"  arrays of Python objects are not compared: {', '.join(unread[:_MOST_SHOWN])}")
    with open(numpys.arrays, "rb") as theirs, open(ours.arrays, "rb") as mine:
        for name in a | b:
            if name not in a or name not in b:
                only = "NumPy" if name in a else "ndfuse"
                yield _Finding(name, Difference(Grade.DIFFERENT, f"it is an array only on {only}"))
            elif (a[name] is None) != (b[name] is None):
                yield _Finding(name, Difference(Grade.DIFFERENT, "it holds Python objects in only one run"))
            elif a[name] is not None:
                theirs.seek(a[name])
                mine.seek(b[name])
                yield _Finding(name, of_arrays(numpy.load(theirs), numpy.load(mine)))
