"""Runs one program on one engine. It says when it is ready, then answers each line of input with a call's seconds."""

import os
import sys
import time
from collections.abc import Sequence

import numpy

from ._engines import ENGINES, Numpy, Runner, unfused
from ._methods import PROGRAMS
from ._programs import Array, Program

NAP_SECONDS = 0.01
MOST_NAPS = 50


def make_inputs(program: Program) -> list[Array]:
    rng = numpy.random.default_rng(7)
    return [rng.uniform(0.5, 1.5, shape).astype(program.dtype) for shape in program.shapes]


def time_call(engine: Numpy, run: Runner, inputs: Sequence[Array]) -> tuple[float, list[Array]]:
    # Elementwise work, unlike a copy, leaves the arrays on the device.
    arrays = [engine.np.array(values) * 1 for values in inputs]
    engine.finish(arrays)
    start = time.perf_counter()
    results = list(run(*arrays))
    engine.finish(results)
    return time.perf_counter() - start, results


def check(engine: Numpy, program: Program, inputs: Sequence[Array], results: Sequence[Array]) -> None:
    tolerance = 1e-5 if program.dtype == "f4" else 1e-10
    for got, want in zip(results, program.body(numpy, unfused, *inputs), strict=True):
        numpy.testing.assert_allclose(engine.to_host(got), want, rtol=tolerance, atol=tolerance, strict=True)


def wait_until_idle() -> None:
    """Threads that poll for more work would take processors from the next engine."""
    for _ in range(MOST_NAPS):
        busy = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - busy < NAP_SECONDS / 10:
            return


def serve(engine_name: str, program: Program) -> None:
    """Ends with no answer if the program has no version for the engine, and with an error if its results are wrong."""
    with open(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # what an engine prints is no answer
        engine = ENGINES[engine_name]()
        if run := engine.prepare(program):
            inputs, results = make_inputs(program), list[Array]()
            wait_until_idle()
            print("ready", file=answers, flush=True)
            for _ in sys.stdin:
                results.clear()
                seconds, results = time_call(engine, run, inputs)
                wait_until_idle()
                print(seconds, file=answers, flush=True)
            check(engine, program, inputs, results)


if __name__ == "__main__":
    serve(sys.argv[1], PROGRAMS[sys.argv[2]])
