"""Random loop nests, run compiled, uncompiled and on NumPy. All must give the same bits, types, errors and warnings.

    python -m ndfuse tests/python/random_loops.py FIRST_SEED COUNT [--first]

It prints each program that differs, shrunk, and ends with a line of counts. With `--first` it stops at one.
"""

import signal
import sys
import traceback
import types
import warnings

import numpy
from loop_programs import PRELUDE, Generator

import ndfuse


def described(value, seen, is_exact):
    """Return the value's type and bits, and for an array its layout and which of those seen before it is."""
    if isinstance(value, numpy.ndarray):
        same = next((at for at, other in enumerate(seen) if other is value), None)
        shared = [at for at, other in enumerate(seen) if numpy.shares_memory(other, value)]
        seen += [value] if len(seen) < 24 else []
        strides = [
            stride for extent, stride in zip(value.shape, value.strides, strict=True) if extent > 1 and value.size
        ]
        return (
            str(value.dtype),
            value.shape,
            repr(value.tolist()),
            strides,
            same,
            shared,
            is_exact or value.base is None,
        )
    if isinstance(value, dict):
        return {key: described(item, seen, is_exact) for key, item in sorted(value.items()) if str(key)[0] != "_"}
    if isinstance(value, (list, tuple)):
        return type(value).__name__, [described(item, seen, is_exact) for item in value]
    if type(value).__name__ == "Box":
        return described(vars(value), seen, is_exact)
    if isinstance(value, int) and value.bit_length() > 1000:
        return hash(value)
    return repr(value) if isinstance(value, (int, float, complex, str, numpy.generic, type(None))) else None


def outcome(source, mode, for_numpy=False):
    """Run a program with the setting at `mode`, or on NumPy if that is `None`."""
    variables, error, places = {"__name__": "program", "__builtins__": __builtins__}, None, []
    ndfuse.configure(compile_loops=mode or "off")
    with warnings.catch_warnings(record=True) as caught, numpy.errstate():
        warnings.simplefilter("always")
        try:
            if mode:
                # Text that has been run before would come with its loops' history.
                run = next(_RUNS)
                exec(f"{PRELUDE}# {mode} {run // 24}", variables)
                exec(f"{source}\n# {run}", variables)
            else:
                for text in (PRELUDE, source):
                    types.FunctionType(compile(text, "<string>", "exec"), variables)()
        except Exception as raised:
            frames = list(traceback.walk_tb(raised.__traceback__))[1:]
            frames = [frame for frame, _ in frames if frame.f_code.co_filename == "<string>"]
            entries = [one for one in traceback.extract_tb(raised.__traceback__) if one.filename == "<string>"]
            places = [
                (one.name, one.lineno) if for_numpy else (one.name, one.lineno, one.colno, one.end_colno)
                for one in entries
            ]
            error = type(raised).__name__, for_numpy or str(raised)
            variables["locals"] = [dict(frame.f_locals) for frame in frames if frame.f_code.co_name == "main"]
    ndfuse.configure(compile_loops="off")
    issued = [(one.category.__name__, one.lineno, for_numpy or str(one.message)) for one in caught]
    variables.pop("__warningregistry__", None)
    return {"error": error, "traceback": places, "warnings": for_numpy or issued, **described(variables, [], for_numpy)}


_RUNS = iter(range(sys.maxsize))


class TooSlow(BaseException):
    pass


def give_up(*_):
    raise TooSlow


def difference(source, against_numpy):
    """Return how the compiled program differs, or `None`."""
    modes = ["always", "auto"] if "range(600)" in source else ["always"]
    # Integers may grow without end, and a shrunk loop may never stop.
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    try:
        expected = outcome(source, None if against_numpy else "off", against_numpy)
    except TooSlow:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    for mode in modes:
        got = outcome(source, mode, against_numpy)
        if got != expected:
            return mode, *first_difference(expected, got)
    return None


def first_difference(expected, got):
    if type(expected) is type(got) is dict:
        key = next(key for key in {**expected, **got} if expected.get(key, ...) != got.get(key, ...))
        return key, *first_difference(expected.get(key), got.get(key))
    if type(expected) is type(got) and type(got) in (list, tuple) and len(expected) == len(got):
        return first_difference(*next(pair for pair in zip(expected, got, strict=True) if pair[0] != pair[1]))
    return str(expected)[:300], str(got)[:300]


def shrunk(lines, fails):
    """Drop statements, and put parts of expressions in place of the whole, for as long as the loop still fails."""
    import ast

    def smaller(tree):
        for node in ast.walk(tree):
            for name, value in ast.iter_fields(node):
                if name in ("body", "orelse") and type(value) is list:
                    options = [
                        value[:at] + inner + value[at + 1 :]
                        for at, one in enumerate(value)
                        for inner in ([], getattr(one, "body", []))
                    ]
                elif isinstance(value, ast.expr) and name not in ("func", "target"):
                    options = [one for one in ast.iter_child_nodes(value) if isinstance(one, ast.expr)]
                else:
                    continue
                for option in options:
                    setattr(node, name, option)
                    yield ast.unparse(tree).split("\n")
                setattr(node, name, value)

    while better := next((one for one in smaller(ast.parse("\n".join(lines))) if fails(one)), None):
        lines = better
    return lines


def check(seed, shrinks=True):
    """Return a report if the seed's program differs."""
    generator = Generator(seed)
    setup, loop = generator.program()
    for against_numpy in (False, True)[: 1 + generator.exact]:

        def differs(lines, against_numpy=against_numpy):
            try:
                compile(source := generator.source(setup, lines), "", "exec")
            except SyntaxError:
                return None
            return difference(source, against_numpy)

        if differs(loop):
            # Uncompiled code may differ from NumPy too, in the ways that the manual lists.
            source = generator.source(setup, loop)
            if against_numpy and outcome(source, "off", True) != outcome(source, None, True):
                COUNTS["unlike NumPy uncompiled too"] += 1
                return None
            loop = shrunk(loop, differs) if shrinks else loop
            where = "a function" if generator.is_function else "a module"
            return "\n".join([f"seed {seed}, in {where}: {differs(loop)}", *setup, *loop, ""])
    return None


COUNTS = {"differing": 0, "unlike NumPy uncompiled too": 0}

if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    signal.signal(signal.SIGVTALRM, give_up)
    first, count = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        if seed % 100 == 0:
            print("at seed", seed, flush=True)
        if report := check(seed):
            COUNTS["differing"] += 1
            print(report, flush=True)
            if "--first" in sys.argv:
                break
    compiled = [loop for loop in ndfuse._native.hot_loops() if loop["is_compiled"]]
    print(
        {
            "programs": count,
            **COUNTS,
            "compiled loops still kept": len(compiled),
            "of them on threads": sum(loop["batches"] > 0 for loop in compiled),
        }
    )
    sys.exit(COUNTS["differing"] > 0)
