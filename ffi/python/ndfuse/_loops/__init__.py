"""The parts of the loop compiler that read syntax or know NumPy's names. The rest is in `src/loops/`.

`sources` finds the tree of running code, `lower` turns it into instructions, `thunks` compiles what those cannot
express, and `callees` names the functions that machine code stands in for. Nothing imports this until a loop is hot.
"""

import _ast as ast
import gc
from types import CodeType
from typing import Any

from .callees import draw_of as draw_of
from .callees import intrinsic_of as intrinsic_of
from .callees import routine_of as routine_of
from .frames import checks_layout as checks_layout
from .frames import idle as idle
from .frames import is_death_noticed as is_death_noticed
from .frames import position_in as position_in
from .frames import shell_of as shell_of
from .lower import Lowered, lower
from .sources import find


def unit_of(code: CodeType, variables: dict[str, Any], place: tuple[int, int] | None) -> Lowered | str:
    """Return the instructions of a function, or of the loop that starts at this line and column; or else why not."""
    # A tree has no cycles, and a search for some could take longer than all the rest.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        source = find(code, variables)
        if source is None:
            return "its source cannot be found"
        if place is None:
            return lower(source, source.node)
        loop = source.outermost_loop(place)
        return lower(source, loop) if type(loop) in (ast.For, ast.While) else "its source cannot be found"
    except RecursionError:
        return "it is nested too deeply"
    except Exception as error:
        # Python can still run the loop.
        return f"of an internal error in ndfuse: {error!r}"
    finally:
        if was_collecting:
            gc.enable()
