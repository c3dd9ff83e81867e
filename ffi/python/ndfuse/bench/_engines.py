"""The ways of running a program."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from ._programs import Array, Program

Runner = Callable[..., Sequence[Array]]


def unfused(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


class Numpy:
    module = "numpy"

    def __init__(self) -> None:
        self.np: Any = importlib.import_module(self.module)

    def prepare(self, program: Program) -> Runner | None:
        """`None` if the program has no version for this engine."""
        return lambda *arrays: program.body(self.np, unfused, *arrays)

    def finish(self, results: Sequence[Array]) -> None:
        """Wait until they are computed."""

    def to_host(self, array: Array) -> Array:
        return numpy.asarray(array)


class Ndfuse(Numpy):
    module = "ndfuse"

    def finish(self, results: Sequence[Array]) -> None:
        self.np.flush()


class Cupy(Numpy):
    module = "cupy"

    def finish(self, results: Sequence[Array]) -> None:
        self.np.cuda.Device().synchronize()

    def to_host(self, array: Array) -> Array:
        return self.np.asnumpy(array)


class FusedCupy(Cupy):
    def prepare(self, program: Program) -> Runner | None:
        fused: dict[object, Callable[..., Any]] = {}

        # Each call of a program makes its functions anew, and CuPy would trace them anew.
        def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
            if function.__code__ not in fused:
                fused[function.__code__] = self.np.fuse(function)
            return fused[function.__code__]

        return lambda *arrays: program.body(self.np, fuse, *arrays)


class Numba(Numpy):
    def prepare(self, program: Program) -> Runner | None:
        return getattr(importlib.import_module("._numba_loops", __package__), program.body.__name__, None)


class Jax(Numpy):
    """The same text under `jax.jit`, which takes the programs that write to no array."""

    module = "jax.numpy"

    def __init__(self) -> None:
        self.jax: Any = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        super().__init__()

    def prepare(self, program: Program) -> Runner | None:
        return self.jax.jit(super().prepare(program)) if program.is_pure else None

    def finish(self, results: Sequence[Array]) -> None:
        self.jax.block_until_ready(results)


ENGINES = {"numpy": Numpy, "numba": Numba, "jax": Jax, "cupy": Cupy, "cupy.fuse": FusedCupy, "ndfuse": Ndfuse}
