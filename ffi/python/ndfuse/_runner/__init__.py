"""Running a program so that its `numpy` means ndfuse."""

import functools
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _crossings, _native, _ownership
from .._compat import blas, entry_points, tracebacks, workers
from .._crossings import loading, policy
from . import command_line, packages, program


def main() -> None:
    request = command_line.parse(sys.argv[1:])
    if request.settings["compare"]:
        from . import compare

        compare.run_both_and_exit(request)
    run = program.prepare(request)
    try:
        for name in [*request.settings["include"], *_included_by_setting()]:
            packages.include(name)
    except ValueError as error:
        command_line.refuse(str(error))
    set_up(request.settings, [])
    if reports := request.settings["profile"]:
        from .profiling import around_program

        run = around_program(run, reports)
    if request.settings["check"]:
        from .check import checked

        run = checked(run)
    tracebacks.run_as_main(compare.watched(run) if request.settings["compare"] else run)


def set_up(settings: dict[str, Any], claimed: list[str]) -> None:
    """Set up a process in which none of the program has run yet, with the command line's settings."""
    for path in claimed:
        _ownership.claim(path)
    entry_points.withdraw()
    blas.follow_variables()
    _turn_on(settings)


def install(include: str | Iterable[str] = ()) -> None:
    """Do for the program's modules that are imported from now on what `python -m ndfuse` does for a script.

    Their `numpy` then means ndfuse. `include` names installed packages that count as part of the program.
    """
    for name in [*([include] if isinstance(include, str) else include), *_included_by_setting()]:
        packages.include(name)
    _crossings.forget_owners()
    if not policy.stands_for_numpy:
        _turn_on({"clock_flush": _native.setting("clock_flush")})


def _included_by_setting() -> list[str]:
    return [name for name in (_native.setting("include") or "").split(",") if name]


def _turn_on(settings: dict[str, Any]) -> None:
    policy.flushes_at_clocks = functools.partial(bool, settings["clock_flush"])
    _crossings.stand_for_numpy()
    loading.recompilers.append(_compile_as_pytest_does)
    workers.follow(settings)


def _compile_as_pytest_does(file: str, variables: Mapping[str, Any]) -> None:
    """pytest rewrites a test file's assertions, and keeps the result in a `.pyc` file of its own."""
    rewrite, loader = sys.modules.get("_pytest.assertion.rewrite"), variables.get("__loader__")
    if rewrite and isinstance(loader, rewrite.AssertionRewritingHook):
        rewrite._rewrite_test(rewrite.Path(file), loader.config)
