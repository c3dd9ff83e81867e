"""Random loop nests, run compiled, uncompiled and on NumPy. All must give the same bits, types, errors and warnings.

    python -m ndfuse tests/python/random_loops.py FIRST_SEED COUNT [--first] [--numpy]

It prints each program that differs, shrunk, and ends with a line of counts. With `--first` it stops at one.
With `--numpy` it also prints those that differ from NumPy when they are not compiled.
"""

import gc
import signal
import sys
import traceback
import types
import warnings
from pathlib import Path

import numpy

import ndfuse
from ndfuse._crossings.linking import linked
from ndfuse._crossings.loading import rewrite

# The functions of the prelude remember the types of this many programs.
PRELUDE_LIFE = 24


def without_crossings(name):
    """Import a module beside this one. Each new program would arm its guards, which would double its time."""
    module, file = types.ModuleType(name), Path(__file__).with_name(f"{name}.py")
    module.__builtins__ = __builtins__
    types.FunctionType(compile(file.read_text(), file, "exec"), vars(module))()
    return module


programs, states = map(without_crossings, ("loop_programs", "loop_states"))


class Text:
    """A source that is compiled and rewritten once, however often it runs."""

    def __init__(self, source):
        self.source, self.plain = source, compile(source, "<string>", "exec")
        self.rewritten = rewrite(self.plain, source, "exec")

    def code(self, mode):
        """Return code whose loops have no history. It has no crossings if the mode is `None`."""
        return linked(self.rewritten, self.plain, (self.source, "exec")) if mode else self.plain


class Start:
    """What programs begin with in one mode."""

    prelude = Text(programs.PRELUDE)

    def __init__(self, mode):
        self.mode, self.uses, self.constants = mode, 0, {"__name__": "program", "__builtins__": __builtins__}
        types.FunctionType(Text(programs.CONSTANTS).code(mode), self.constants)()

    def variables(self):
        if self.uses == 0 or (self.uses % PRELUDE_LIFE == 0 and self.mode not in ("off", None)):
            self.code = self.prelude.code(self.mode)
        self.uses += 1
        types.FunctionType(self.code, variables := dict(self.constants))()
        return variables


STARTS = {mode: Start(mode) for mode in ("always", "auto", "off", None)}


def outcome(text, mode):
    """Run a program with the setting at `mode`, or on NumPy if that is `None`. Return what it has left."""
    variables, error, places = STARTS[mode].variables(), None, []
    function = types.FunctionType(text.code(mode), variables)
    with warnings.catch_warnings(record=True) as caught, numpy.errstate():
        warnings.simplefilter("always")
        # Naming `eager_below` has every line wait again. One that runs at once warns before those that are queued.
        ndfuse.configure(compile_loops=mode or "off", eager_below=None)
        try:
            function()
        except Exception as raised:
            frames = [frame for frame, _ in traceback.walk_tb(raised.__traceback__)]
            entries = [one for one in traceback.extract_tb(raised.__traceback__) if one.filename == "<string>"]
            places = [(one.name, one.lineno, one.colno, one.end_colno) for one in entries]
            if type(raised) is UnboundLocalError and sys.version_info < (3, 12):
                # Once it has joined a load to the instruction before, Python 3.11 blames that one.
                places[-1] = places[-1][:1]
            error = type(raised).__name__, str(raised)
            variables["locals"] = [dict(frame.f_locals) for frame in frames if frame.f_code.co_name == "main"]
        finally:
            ndfuse.configure(compile_loops="off")
        state, owners = states.described(variables, STARTS[mode].constants)
    shared = {"error": error and error[0], "traceback": [place[:2] for place in places], **state}
    issued = [(one.category.__name__, one.lineno, str(one.message)) for one in caught]
    # NumPy need only agree in the first.
    return shared, {"error": error, "traceback": places, "warnings": issued, "owners": owners}


class TooSlow(BaseException):
    pass


def give_up(*_):
    raise TooSlow


def difference(source, against_numpy):
    """Return how the compiled program differs from the uncompiled one, or `None`."""
    text = Text(source)
    # Integers may grow without end, and a shrunk loop may never stop.
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        expected = outcome(text, "off")
        numpys = outcome(text, None) if against_numpy else expected
    except TooSlow:
        COUNTS["too slow"] += 1
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    # Uncompiled code may differ from NumPy, in the ways that the manual lists.
    COUNTS["against NumPy"] += against_numpy
    if numpys[0] != expected[0]:
        COUNTS["unlike NumPy uncompiled too"] += 1
        if "--numpy" in sys.argv:
            return "NumPy", *states.first_difference(numpys[0], expected[0])
    for mode in ["always", "auto"] if "range(600)" in source else ["always"]:
        if (got := outcome(text, mode)) != expected:
            return mode, *states.first_difference(expected, got)
    return None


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


def check(seed):
    """Return a report if the seed's program differs."""
    generator = programs.Generator(seed)
    setup, loop = generator.program()

    def differs(lines):
        try:
            return difference(generator.source(setup, lines), generator.exact)
        except SyntaxError:
            return None

    if not (found := difference(generator.source(setup, loop), generator.exact)):
        return None
    counts, loop = dict(COUNTS), shrunk(loop, differs)
    where = "a function" if generator.is_function else "a module"
    report = "\n".join([f"seed {seed}, in {where}: {differs(loop) or found}", *setup, *loop, ""])
    COUNTS.update(counts)
    return report


COUNTS = dict.fromkeys(("differing", "against NumPy", "unlike NumPy uncompiled too", "too slow"), 0)

if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    signal.signal(signal.SIGVTALRM, give_up)
    gc.freeze()
    gc.set_threshold(20_000)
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
