"""Keeps the processes that this one starts from replacing its trace."""

import os

from ._native import trace_claim


def claim_file() -> None:
    # Programs copy `os.environ` for their children, and it does not show what native code has set.
    if claim := trace_claim():
        os.environ.update([claim])
