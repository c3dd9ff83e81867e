"""Running a program so that its own `import numpy` gets ndfuse."""

import sys
from typing import Any

from .. import _hooks, _kinship, _ownership
from . import clocks, command_line, imports, program


def main() -> None:
    request = command_line.parse(sys.argv[1:])
    if request.settings["compare"]:
        from . import compare

        compare.run_both_and_exit(request)
    run = program.prepare(request)
    install(request.settings, [])
    if reports := request.settings["profile"]:
        from .._profile import around_program

        run = around_program(run, reports)
    if request.settings["check"]:
        from .._check import checked

        run = checked(run)
    program.run_as_main(compare.watched(run) if request.settings["compare"] else run)


def install(settings: dict[str, Any], claimed: list[str]) -> None:
    """Set up this process. `settings` are the command line's, as literals, so that workers can be given them."""
    for path in claimed:
        _ownership.claim(path)
    imports.redirect()
    _kinship.print_class_as_numpys()
    if settings["clock_flush"]:
        clocks.flush_before_reading()
    _hooks.when_imported("multiprocessing.util", lambda util: _install_in_workers(util, settings))


def _install_in_workers(util: Any, settings: dict[str, Any]) -> None:
    """`spawn` and `forkserver` start a new interpreter with `-c`, which must be set up before it imports anything."""
    start = util.spawnv_passfds

    def start_with_ndfuse(path: Any, arguments: list[Any], descriptors: Any) -> Any:
        setup = f"__import__({__name__!r})._runner.install({settings!a}, {_ownership.claimed!a}); "
        return start(path, [setup + one if _starts_worker(one) else one for one in arguments], descriptors)

    util.spawnv_passfds = start_with_ndfuse


def _starts_worker(argument: object) -> bool:
    imports = ("from multiprocessing.spawn import", "from multiprocessing.forkserver import")
    return isinstance(argument, str) and any(statement in argument for statement in imports)
