"""The array API standard, version 2025.12.

This has the standard's form of each function that NumPy lacks or defines otherwise. Any other name is `ndfuse`'s.
"""

import typing as _typing

from ._array_api import fill as _fill

if _typing.TYPE_CHECKING:
    # NumPy's declarations would refuse the standard's own arguments.
    def __getattr__(name: str) -> _typing.Any: ...


_fill(globals())
