"""Hot loops at the usual thresholds."""

import contextlib
import gc
import itertools
import math
import platform
import signal
import sys
import threading
import traceback
import warnings
import weakref

import numpy as np
from checking import TURNS, assert_all_compiled, check, loops_of, run_checks, uncompiled

import ndfuse


class Spring:
    def __init__(self):
        self.stiffness, self.time = 0.3, 0.0

    def slope(self, state, damping=0.1):
        place, speed = state
        return np.array([speed, -self.stiffness * math.sin(place) - damping * speed])


@check
def elements_draws_and_lists():
    def walk():
        rng, visits, trail, at = np.random.default_rng(1), np.zeros(50, np.int32), [], 25
        np.random.seed(2)
        for _ in range(TURNS):
            at = (at + np.random.randint(-1, 2)) % 50
            visits[at] += 1
            trail.append(max(rng.normal(), np.exp(-at / 9)))
        return visits.tolist(), trail, rng.random()

    assert_all_compiled(walk)


@check
def branches_that_go_either_way():
    def wander():
        x, ups, low, high, last = 1, 0, 0, 0, -1
        for i in range(TURNS):
            x = (x * 1103515245 + 12345) % 2**31
            if x >> 16 & 1:
                ups += 1
                last = i
            if x % 3 == 0:
                low ^= x
            elif x % 3 == 1:
                high += x
            else:
                low >>= 1
        return ups, low, high, last

    assert_all_compiled(wander)


@check
def methods_and_small_arrays():
    def swing():
        spring, state, turn = Spring(), np.array([1.0, 0.0]), np.array([[1, 0.01], [0, 1]])
        while spring.time < TURNS:
            state = np.linalg.inv(turn) @ (state + 0.01 * spring.slope(state))
            state /= max(np.linalg.norm(state), np.float64(1))
            spring.time += 1
        return state.tolist()

    assert_all_compiled(swing)


@check
def rows_and_comprehensions():
    def smooth():
        grid, totals = np.sin(np.arange(TURNS * 30.0)).reshape(TURNS, 30), []
        for i, row in enumerate(grid[1:], 1):
            row[1:-1] += 0.25 * (grid[i - 1, 2:] + grid[i - 1, :-2])
            totals.append([value * i for value in row[:3]][1] + row.mean() + row @ grid[0])
        return totals

    assert_all_compiled(smooth)


@check
def index_arrays_and_legacy_draws():
    def shuffle():
        np.random.seed(4)
        table, corners, signs = np.arange(15.0).reshape(5, 3), np.array([4, 0, 2]), 0
        for i in range(TURNS):
            table[[0, i % 5]] = table[[i % 5, 0]]
            table[corners, 1] = table[corners].sum(axis=1) / 4 + np.random.normal(0, 0.5, 3)
            signs += (-1) ** i * np.random.exponential(scale=2) + np.random.randn() * (i + 1) ** -2
        return table.tolist(), signs, np.random.randn()

    # On other processors the legacy normal and exponential draws are steps.
    if platform.machine() in ("x86_64", "AMD64"):
        assert_all_compiled(shuffle)
    else:
        assert shuffle() == uncompiled(shuffle) and loops_of(shuffle)[0]["is_compiled"]


@check
def float16_is_rounded_at_each_operation():
    def smooth():
        values, level = np.linspace(0, 9, TURNS).astype(np.float16), np.float16(0)
        for i in range(1, TURNS):
            level = level * 0.9 + np.sqrt(values[i]) / 3
            values[i - 1 : i + 1] -= level * i / TURNS
            values[i] = abs(float(values[i]) + 1e-3)
        return values.tolist(), level

    assert_all_compiled(smooth)


@check
def a_step_sees_the_frame():
    seen = []

    def peek():
        frame = sys._getframe(1)
        seen.append((frame.f_lineno - count.__code__.co_firstlineno, frame.f_locals["total"]))

    def count():
        total = 0
        for i in range(TURNS):
            total += i
            if i % 500 == 7:
                peek()

    count()
    assert seen == [(5, i * (i + 1) // 2) for i in range(7, TURNS, 500)]
    assert loops_of(count)[0]["is_compiled"]


@check
def an_error_in_an_inlined_call_has_its_frames_and_its_writes():
    def put(values, at):
        values[0] += 1
        values[at] = 1.0

    def fill(values):
        for at in range(1, TURNS + 1):
            put(values, at)

    values = np.zeros(TURNS)
    try:
        fill(values)
    except IndexError as error:
        entries, frames = traceback.extract_tb(error.__traceback__), list(traceback.walk_tb(error.__traceback__))
    assert [(entry.name, entry.line) for entry in entries[1:]] == [
        ("fill", "put(values, at)"),
        ("put", "values[at] = 1.0"),
    ]
    assert [frame.f_locals["at"] for frame, _ in frames[1:]] == [TURNS, TURNS]
    assert values[0] == TURNS and loops_of(fill)[0]["is_compiled"]


@check
def an_integer_outgrows_64_bits_and_a_float_warns_once():
    def grow(start):
        whole, real = 1, np.float64(start)
        for i in range(TURNS):
            whole *= 1 + (i > TURNS - 100)
            real *= 1.5
        return whole, real

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert grow(1e-200) == (2**99, math.inf)
    assert [one.lineno for one in caught] == [grow.__code__.co_firstlineno + 4]
    assert loops_of(grow)[0]["is_compiled"]


@check
def a_signal_and_another_thread_get_their_turn():
    class Stop(Exception):
        pass

    def stop(*_):
        raise Stop

    def spin(flags):
        turns = 0
        while not flags[0]:
            turns += 1
        return turns

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    with contextlib.suppress(Stop):
        spin([0])
        raise AssertionError("the loop has ended")
    flags = [0]
    threading.Timer(0.05, flags.__setitem__, (0, 1)).start()
    assert spin(flags) > 0 and loops_of(spin)[0]["is_compiled"]


@check
def a_signal_is_heard_between_long_calls_of_c():
    def work(values):
        total = 0.0
        for i in range(100_000):
            total += math.sin(i) * math.cos(i) + math.sqrt(i) * math.exp(-i) - math.tan(i) / (1 + math.log(i + 1))
            if i % 4 == 0:
                sorted(values)
                done.append(i)
            if i == TURNS:
                values *= 20_000
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    done = []
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        work([3, 1, 2])
    assert TURNS <= done[-1] < TURNS + 400 and loops_of(work)[0]["is_compiled"]


@check
def a_tracer_sees_every_line():
    def count():
        total = 0
        for i in range(TURNS):
            total += i
        return total

    def trace(frame, event, _):
        lines.append(event == "line" and frame.f_lineno - count.__code__.co_firstlineno)
        return trace

    lines, total = [], count()
    sys.settrace(trace)
    traced = count()
    sys.settrace(None)
    assert traced == total and lines.count(3) == TURNS and lines.count(2) == TURNS + 1
    assert loops_of(count)[0]["is_compiled"]


@check
def a_loop_that_cannot_gain_is_left_and_the_profile_says_why():
    def name():
        names = {}
        for i in range(TURNS):
            names[str(i)] = repr(i).upper()
        return len(names)

    with ndfuse.profile() as profile:
        assert name() == TURNS
    line = name.__code__.co_firstlineno + 2
    assert f"The loop at cases.py:{line} is left to Python at line {line + 1}, because" in str(profile)


@check
def the_interpreter_is_not_left_with_a_long_loop():
    def name(count):
        names = {}
        for i in range(count):
            names[str(i)] = repr(i).upper()

    def label(count):
        names = {}
        for i in range(count):
            names[str(i)] = repr(i).upper()

    def drive():
        for turn in range(TURNS):
            if turn == 505:
                name(TURNS)
            label(TURNS if turn == 510 else 0)

    drive()
    # Python has judged the first. The second has become hot in the interpreter, which has had it compiled for the rest.
    judged = [(loop["entries"], loop["is_compiled"]) for loop in loops_of(name) + loops_of(label)]
    assert judged == [(1, False), (0, False)] and loops_of(label)[0]["side_exits"] > 0, judged


@check
def small_arrays_do_not_repay_a_step_at_every_turn():
    def add(total, term):
        for _ in itertools.repeat(None, TURNS):
            total += term
        return total

    assert add(np.zeros(64), np.ones(64))[0] == TURNS and not loops_of(add)[0]["is_compiled"]


@check
def a_function_is_compiled_for_a_few_types_only():
    def total(values):
        result = values[0]
        for value in values:
            result = max(result, value)
        return result

    for dtype in "bhilBHILfd" * 2:
        assert type(total(np.ones(TURNS, dtype))) is np.dtype(dtype).type
    assert loops_of(total)[0]["compilations"] <= 17


@check
def a_deep_recursion_through_a_hot_loop_needs_no_c_stack():
    def depth(left):
        total = 0.0
        for i in range(40):
            total += i * 0.5 - i / 2
            if i == 39 and left:
                total += 1 + depth(left - 1)
        return total

    sys.setrecursionlimit(100_000)
    assert depth(50_000) == 50_000 and loops_of(depth)


@check
def nothing_is_kept_alive():
    def use(spring, values):
        for i in range(TURNS):
            values[i] = spring.slope((i, 1.0))[1]

    spring, values = Spring(), np.zeros(TURNS)
    use(spring, values)
    references = [weakref.ref(spring), weakref.ref(values)]
    del spring, values
    gc.collect()
    assert [reference() for reference in references] == [None, None] and loops_of(use)[0]["is_compiled"]


@check
def independent_turns_share_the_threads_and_an_error_undoes_the_later_ones():
    def tabulate(table, divisors):
        for i in range(len(table)):
            for j in range(table.shape[1]):
                table[i, j] = (i * j + 1.5) / float(divisors[i])

    table, divisors = np.zeros((1500, 1500)), np.ones(1500)
    tabulate(table, divisors)
    expected = np.outer(np.arange(1500), np.arange(1500)) + 1.5
    assert (table == expected).all() and loops_of(tabulate)[0]["batches"] > 0
    table[:], divisors[400], expected[400:] = 0, 0, 0
    with contextlib.suppress(ZeroDivisionError):
        tabulate(table, divisors)
    assert (table == expected).all()


if __name__ == "__main__":
    run_checks()
