"""IPython and Jupyter: `%load_ext ndfuse`, true timings, and `%%ndfuse_profile`."""

import functools
import html
from typing import Any

from .. import _native
from . import loading

# The names under which `%time` compiles what it times.
_TIMED = ("<timed exec>", "<timed eval>")


@functools.cache
def follow_cells(shell: Any) -> None:
    """Have a cell's work and warnings end with the cell, and `%time` measure the work that it encloses."""
    shell.events.register("post_execute", _end_cell)
    loading.afterwards.update(dict.fromkeys(_TIMED, _native.flush))
    timer = shell.find_line_magic("time")

    @functools.wraps(timer)
    def time(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        _native.flush()
        return timer(*arguments, **keywords)

    shell.register_magic_function(time, "line_cell", "time")
    shell.register_magic_function(
        functools.wraps(_profile)(functools.partial(_profile, shell)), "cell", "ndfuse_profile"
    )


def _end_cell() -> None:
    _native.evaluate()


def _profile(shell: Any, line: str, cell: str) -> None:
    """Run the cell, and show where its time went."""
    from IPython.core.error import UsageError
    from IPython.display import display

    from .._profile import profile

    if line.strip():
        raise UsageError(f"%%ndfuse_profile takes no arguments, but was given {line.strip()!r}")
    with profile() as measured:
        shell.run_cell(cell)
    # A frame keeps the page's styles and the notebook's apart.
    page = html.escape(measured._render(".html"))
    frame = f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="width: 100%; height: 40em; border: 0"></iframe>'
    display({"text/html": frame, "text/plain": repr(measured)}, raw=True)  # type: ignore[no-untyped-call]
