"""Explicit MPI programs, in which every rank runs the script: `mpirun -n 4 python script.py`.

    from ndfuse import dist

    x = dist.zeros(1_000_000)
    x.local += dist.rank
    total = dist.allreduce(x.local.sum())

Importing this module starts MPI, or joins the one that mpi4py has started. All ranks must import it, and must make the
calls that are marked as collective in the same order.
"""

from ._array import Array, from_arrow, full, scatter, zeros
from ._collectives import allreduce, barrier, bcast
from ._job import cuda_aware, node_rank, rank, size
from ._replicated import Replicated
from ._window import Window

__all__ = [
    "Array",
    "Replicated",
    "Window",
    "allreduce",
    "barrier",
    "bcast",
    "cuda_aware",
    "from_arrow",
    "full",
    "node_rank",
    "rank",
    "scatter",
    "size",
    "zeros",
]
