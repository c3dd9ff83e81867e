"""The functions of the `linalg` and `fft` extensions that differ from NumPy's."""

from typing import Any

import numpy

import ndfuse

np: Any = ndfuse


def _complex(x: Any) -> Any:
    return x.astype(numpy.result_type(x.dtype, numpy.complex64), copy=False)


def eig(x: Any, /) -> Any:
    """The results are complex even where every value is real."""
    result = np.linalg.eig(x)
    return result._make(map(_complex, result))


def eigvals(x: Any, /) -> Any:
    return _complex(np.linalg.eigvals(x))


def fftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: str | None = None) -> Any:
    return np.asarray(np.fft.fftfreq(n, d), dtype=dtype, device=device)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: str | None = None) -> Any:
    return np.asarray(np.fft.rfftfreq(n, d), dtype=dtype, device=device)


LINALG = {"eig": eig, "eigvals": eigvals}
FFT = {"fftfreq": fftfreq, "rfftfreq": rfftfreq}
