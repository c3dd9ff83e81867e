"""What the checks of hot loops share. `test_compiled_loops.py` runs each of their files under the runner."""

import inspect
import textwrap
import traceback

import ndfuse

TURNS = 3000
CHECKS = []


def check(function):
    # Reading a function's code, as pytest and picklers do, changes the attributes of all code.
    assert function.__code__.co_name == function.__name__
    CHECKS.append(function)
    return function


def loops_of(function):
    """Return what has become of the function's hot loops, the outermost first."""
    lines = {line for *_, line in function.__code__.co_lines()}
    file = function.__code__.co_filename
    return [loop for loop in ndfuse._native.hot_loops() if loop["file"] == file and loop["line"] in lines]


def uncompiled(function, *arguments):
    """Run the function's source anew, with the compiler off."""
    variables = dict(function.__globals__)
    exec(textwrap.dedent(inspect.getsource(function)), variables)
    ndfuse.configure(compile_loops=False)
    try:
        return variables[function.__name__](*arguments)
    finally:
        ndfuse.configure(compile_loops=None)


def assert_all_compiled(function, *arguments):
    assert repr(function(*arguments)) == repr(uncompiled(function, *arguments))
    loops = loops_of(function)
    assert loops and all(loop["is_compiled"] and not loop["notes"] for loop in loops), loops
    assert all(loop["side_exits"] == 0 and loop["compilations"] == 1 for loop in loops), loops


def run_checks():
    for function in CHECKS:
        try:
            function()
        except Exception:
            print(function.__name__, traceback.format_exc())
    print(len(CHECKS), "checks")
