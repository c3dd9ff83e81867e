"""`python -m ndfuse --profile`."""

from collections.abc import Callable

from .. import _native
from .._profile import Profile
from .command_line import refuse


def around_program(run: Callable[[], object], reports: list[str]) -> Callable[[], object]:
    """Profile a whole program. An empty name among the reports stands for the table on standard error."""
    try:
        # A value that the program never reads is evaluated without a profile too, but need not be stored.
        whole = Profile(tuple(filter(None, reports)), flush=False)
    except (OSError, ValueError) as error:
        refuse(str(error))

    def run_and_report() -> object:
        try:
            with whole:
                result = run()
                _native.evaluate()
                return result
        finally:
            if "" in reports:
                whole._print()

    return run_and_report
