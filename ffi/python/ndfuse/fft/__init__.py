"""NumPy's `fft`, on ndfuse's arrays. Unlike most submodules it has a file, which pyright looks for."""

import sys as _sys

import numpy.fft as _original

from .._compat import namespace as _namespace

_namespace.mirror(_sys.modules[__name__], _original)
