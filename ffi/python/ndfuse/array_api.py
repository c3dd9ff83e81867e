"""The array API standard, version 2025.12.

This has the standard's form of each function that NumPy lacks or defines otherwise. Any other name is `ndfuse`'s.
"""

from ._array_api import fill as _fill

_fill(globals())
