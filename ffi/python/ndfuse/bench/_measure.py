"""Times one program on one engine, in the process that runs this module, and prints the result as JSON."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

from ._programs import PROGRAMS, Array, Program

LATER_CALLS = 4


class Engine:
    """`numpy`, `ndfuse`, `cupy` or `cupy.fuse`."""

    def __init__(self, name: str) -> None:
        self.name, self.np = name, importlib.import_module(name.partition(".")[0])
        self.fused: dict[object, Callable[..., Any]] = {}
        self.to_host = self.np.asnumpy if name.startswith("cupy") else numpy.asarray

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self.name != "cupy.fuse":
            return function
        # Each call of a program makes its functions anew, and CuPy would trace them anew.
        if function.__code__ not in self.fused:
            self.fused[function.__code__] = self.np.fuse(function)
        return self.fused[function.__code__]

    def finish(self) -> None:
        if self.name == "ndfuse":
            self.np.flush()
        elif self.name != "numpy":
            self.np.cuda.Device().synchronize()


def make_inputs(program: Program) -> list[Array]:
    rng = numpy.random.default_rng(7)
    return [rng.uniform(0.5, 1.5, shape).astype(program.dtype) for shape in program.shapes]


def measure(engine: Engine, program: Program) -> dict[str, Any]:
    inputs, seconds = make_inputs(program), []
    wanted = program.body(numpy, lambda function: function, *(values.copy() for values in inputs))
    for _ in range(1 + LATER_CALLS):
        results = arrays = []
        arrays = [engine.np.array(values) for values in inputs]
        # Elementwise work, unlike a copy, leaves the arrays on the device.
        for array in arrays:
            array *= 1
        del array
        engine.finish()
        start = time.perf_counter()
        results = program.body(engine.np, engine.fuse, *arrays)
        engine.finish()
        seconds.append(time.perf_counter() - start)
    tolerance = 1e-5 if program.dtype == "f4" else 1e-10
    for got, want in zip(results, wanted, strict=True):
        numpy.testing.assert_allclose(engine.to_host(got), want, rtol=tolerance, atol=tolerance, strict=True)
    return {"first": seconds[0], "best": min(seconds[1:]), "bytes": program.passes * inputs[0].nbytes}


if __name__ == "__main__":
    print(json.dumps(measure(Engine(sys.argv[1]), PROGRAMS[sys.argv[2]])))
