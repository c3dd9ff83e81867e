# Jedi, which many editors complete with, finds these names only if they are listed. They are those of NumPy 2.4.
# mypy: disable-error-code="attr-defined"
# ruff: noqa: F403, I001
# fmt: off
from numpy.typing import *
from numpy.typing import (
    ArrayLike as ArrayLike, DTypeLike as DTypeLike, NBitBase as NBitBase, NDArray as NDArray,
)
