"""Unchanged scripts on a group of MPI ranks."""


def install() -> None: ...
