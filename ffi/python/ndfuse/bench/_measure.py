"""Times one program on one engine, in the process that runs this module, and prints the result as JSON."""

import json
import sys
import time

import numpy

from ._engines import ENGINES, Numpy, unfused
from ._programs import Array, Program
from ._science import PROGRAMS

LATER_CALLS = 4


def make_inputs(program: Program) -> list[Array]:
    rng = numpy.random.default_rng(7)
    return [rng.uniform(0.5, 1.5, shape).astype(program.dtype) for shape in program.shapes]


def measure(engine: Numpy, program: Program) -> dict[str, float]:
    """The times, or nothing if the program has no version for the engine."""
    run = engine.prepare(program)
    if run is None:
        return {}
    inputs, seconds = make_inputs(program), []
    wanted = program.body(numpy, unfused, *(values.copy() for values in inputs))
    for _ in range(1 + LATER_CALLS):
        results = arrays = []
        # Elementwise work, unlike a copy, leaves the arrays on the device.
        arrays = [engine.np.array(values) * 1 for values in inputs]
        engine.finish(arrays)
        start = time.perf_counter()
        results = list(run(*arrays))
        engine.finish(results)
        seconds.append(time.perf_counter() - start)
    tolerance = 1e-5 if program.dtype == "f4" else 1e-10
    for got, want in zip(results, wanted, strict=True):
        numpy.testing.assert_allclose(engine.to_host(got), want, rtol=tolerance, atol=tolerance, strict=True)
    return {"first": seconds[0], "best": min(seconds[1:]), "bytes": program.passes * inputs[0].nbytes}


if __name__ == "__main__":
    print(json.dumps(measure(ENGINES[sys.argv[1]](), PROGRAMS[sys.argv[2]])))
