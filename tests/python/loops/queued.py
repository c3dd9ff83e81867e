"""Hot loops on large arrays, which must reach the queue as they do from Python, on any device."""

import math
import traceback
import warnings

import numpy as np
from checking import CHECKS, assert_all_compiled, check, loops_of, run_checks, uncompiled

import ndfuse

TURNS, SIZE = 600, 4200


@check
def a_stencil_runs_the_same_kernels():
    def march():
        ndfuse.flush()
        before = ndfuse.stats()["kernels"]
        u, v, w = np.linspace(0, 1, SIZE), np.zeros(SIZE), np.ones(SIZE)
        for turn in range(TURNS):
            v[1:-1] += 0.1 * math.cos(turn) * (u[2:] - 2 * u[1:-1] + u[:-2])
            w = abs(u) * 0.5 + np.minimum(v, 1) / len(u) - w[::-1] / 4
            u, w = w, u
        return u.tolist(), v.tolist(), ndfuse.stats()["kernels"] - before

    assert_all_compiled(march)


@check
def an_error_and_a_warning_name_their_own_lines():
    def spoil(u):
        for turn in range(TURNS):
            u[1:] = (u[1:] - u[:-1]) / (
                u[1:] * 0 + u[:-1] * 0 + (turn != TURNS - 3) + u[1 : SIZE - (turn == TURNS - 1)] * 0
            )

    def outcome(run):
        u = np.ones(SIZE)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                run(u)
            except ValueError as error:
                last, text = traceback.extract_tb(error.__traceback__)[-1], str(error)
            return text, repr(u.tolist()), [(one.lineno - last.lineno, str(one.message)) for one in caught]

    text, _, issued = compiled = outcome(spoil)
    assert "broadcast" in text and (-1, "invalid value encountered in divide") in issued
    assert compiled == outcome(lambda u: uncompiled(spoil, u)) and loops_of(spoil)[0]["is_compiled"]


@check
def an_inner_loop_over_elements_keeps_its_machine_code():
    def sweep():
        u = np.ones(SIZE)
        for _ in range(TURNS):
            u[1:] = u[:-1] * 0.5 + 1
            for i in range(1, 40):
                u[i] += u[i - 1] / 4
        return u

    sweep()
    inner = loops_of(sweep)[-1]
    assert inner["is_compiled"] and not inner["notes"] and inner["line"] == sweep.__code__.co_firstlineno + 4
    assert not any(note[0] == inner["line"] + 1 for loop in loops_of(sweep) for note in loop["notes"])


if __name__ == "__main__":
    if ndfuse.stats()["device"] != "cpu":
        CHECKS.remove(an_inner_loop_over_elements_keeps_its_machine_code)
    run_checks()
