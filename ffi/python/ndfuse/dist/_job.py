"""This process's place in the job, and the ways in which a job ends rather than hangs."""

import atexit
import contextlib
import operator
import sys
import traceback
from typing import Any

from .._native import DistJob, send_directly_from, setting

job = DistJob(setting("device"))
rank, size, node_rank = job.place()
cuda_aware = job.is_cuda_aware()


def agree(call: str) -> None:
    """Wait for all ranks, and raise on each unless they describe the same call. MPI itself would hang, or mix them."""
    if not job.all_say(call):
        calls = job.allgather_text(call)
        other = next(number for number, theirs in enumerate(calls) if theirs != calls[0])
        raise ValueError(f"the ranks disagree: rank 0 is at {calls[0]}, but rank {other} is at {calls[other]}")


def checked_root(root: int) -> int:
    if not 0 <= operator.index(root) < size:
        raise ValueError(f"there is no rank {root} in a job of {size}")
    return operator.index(root)


def abort(why: str) -> None:
    for stream, text in (sys.stdout, ""), (sys.stderr, f"ndfuse.dist: rank {rank} ends the job: {why}\n"):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.write(text)
            stream.flush()
    job.abort(1)


def _abort_after(show: Any) -> Any:
    def hook(kind: type[BaseException], error: BaseException, frames: Any) -> None:
        try:
            show(kind, error, frames)
        finally:
            if job.is_running():
                abort(traceback.format_exception_only(error)[-1].strip())

    return hook


def _leave() -> None:
    """Tell the ranks that are waiting in a collective that this one will never come."""
    # `python -m mpi4py` ends the job itself when a rank fails, but only after this has returned.
    if job.is_running() and "mpi4py.run" not in sys.modules:
        try:
            agree("the end of the program")
        except (ValueError, RuntimeError) as error:
            abort(str(error))


if cuda_aware:
    send_directly_from("cuda")
if size > 1:
    sys.excepthook = _abort_after(sys.excepthook)
    atexit.register(_leave)
