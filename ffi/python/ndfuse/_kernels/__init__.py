"""Users' own kernels: from C source, and from a scalar Python function."""

from .from_source import ElementwiseKernel, RawKernel, ReductionKernel
from .ufunc import elementwise

__all__ = ["ElementwiseKernel", "RawKernel", "ReductionKernel", "elementwise"]
