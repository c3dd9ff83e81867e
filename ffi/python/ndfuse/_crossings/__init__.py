"""Crossings: foreign code receives NumPy's own arrays, and the program computes on ndfuse's.

`loading` catches the program's code as it is about to run, `rewrite` adds the checks, and `linking` connects them to
the extension module, which asks `policy` whose each object is.
"""

import sys
from types import FrameType

import numpy

from .. import _native
from .._ownership import Owner, owner_of_file
from . import loading, policy


def install() -> None:
    """Give crossings to the program's code that runs from now on."""
    _native.set_crossing_policy(policy, False)
    loading.install()
    if (ipython := sys.modules.get("IPython")) and (shell := getattr(ipython, "get_ipython", lambda: None)()):
        from .notebook import follow_cells

        follow_cells(shell)
    elif frames := _importing_modules():
        from .script import take_over

        take_over(frames)


def _importing_modules() -> list[FrameType]:
    """Return the frames of the modules that are importing ndfuse, if the last is a script that Python itself runs."""
    frames, frame = [], sys._getframe(2).f_back
    while frame is not None:
        if not frame.f_code.co_filename.startswith("<frozen "):
            frames.append(frame)
        frame = frame.f_back
    is_script = (
        frames and frames[-1].f_code.co_name == "<module>" and frames[-1].f_globals.get("__name__") == "__main__"
    )
    is_watched = sys.gettrace() or sys.getprofile() or sys.flags.inspect
    modules = [frame for frame in frames if frame.f_code.co_name == "<module>"]
    is_program = all(owner_of_file(frame.f_code.co_filename) is Owner.PROGRAM for frame in modules)
    return modules if is_script and is_program and not is_watched else []


def forget_owners() -> None:
    """Have all code classified again, since more of it has become the program's."""
    _native.set_crossing_policy(policy, policy.stands_for_numpy)


def stand_for_numpy() -> None:
    """Have that code's `numpy` mean ndfuse."""
    policy.stands_for_numpy = True
    _native.set_crossing_policy(policy, True)
    # `type(x)` now gives NumPy's class, so `ndfuse.ndarray` must be that too.
    vars(sys.modules["ndfuse"])["ndarray"] = numpy.ndarray
