"""The protocols by which arrays share their memory with other libraries and processes."""

from .processes import open_shared as open_shared
