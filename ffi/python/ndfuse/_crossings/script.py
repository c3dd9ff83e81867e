"""Gives crossings to a script that imports ndfuse at its top level.

Its code is already running, and cannot be changed. So when the import has ended, the rest of the script is run
rewritten, and the process ends before Python goes on with the original.
"""

import ast
import gc
import sys
from types import CodeType, FrameType, FunctionType
from typing import Any

from .._native import adopt_all_arrays, running_code
from .linking import has_crossings, nested, original_of
from .loading import FUTURE_FLAGS, imports_numpy, quietly, with_crossings


def take_over(frames: list[FrameType]) -> None:
    """Arrange it, if that is sound. `frames` are those of the importing modules, the script's last."""
    main = frames[-1]
    if has_crossings(main.f_code) or not (found := _rest_of(main)):
        return
    rest, last_line = found
    modules = [(frame.f_code, frame.f_globals) for frame in frames]
    adopt_all_arrays(not any(imports_numpy(code) for code, _ in modules))

    def on_next_line(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line" and frame.f_lineno <= last_line:
            return on_next_line
        sys.settrace(None)
        frame.f_trace = None
        if event == "line":
            from .._compat.tracebacks import run_as_main

            for code, variables in modules:
                _rewrite_functions(code, variables)
            # Inside a trace function, the script's own debugger or profiler would hear nothing.
            sys.call_tracing(run_as_main, (lambda: exec(rest, frame.f_globals),))
            raise SystemExit
        return None

    main.f_trace = on_next_line
    sys.settrace(lambda *_: None)


def _rest_of(main: FrameType) -> tuple[CodeType, int] | None:
    """Return the code of the statements after the running one, if that is an import, and its last line."""
    name = main.f_code.co_filename
    try:
        with open(name, "rb") as file, quietly():
            tree = ast.parse(file.read(), name)
            if compile(tree, name, "exec", dont_inherit=True) != main.f_code:
                return None
            done = [statement for statement in tree.body if statement.lineno <= main.f_lineno]
            running = [statement for statement in done if (statement.end_lineno or 0) >= main.f_lineno]
            if len(done) == len(tree.body) or not all(type(one) in (ast.Import, ast.ImportFrom) for one in running):
                return None
            # The original is left by an exception at its next line, which a `try` on that same line would catch.
            if (
                isinstance(following := tree.body[len(done)], (ast.Try, ast.TryStar))
                and following.body[0].lineno == following.lineno
            ):
                return None
            # The `pass` keeps a string from becoming the docstring.
            rest = [ast.copy_location(ast.Pass(), following), *tree.body[len(done) :]]
            flags = main.f_code.co_flags & FUTURE_FLAGS
            return compile(ast.Module(rest, []), name, "exec", flags, dont_inherit=True), done[-1].end_lineno or 0
    except (OSError, SyntaxError, ValueError):
        return None


def _rewrite_functions(module: CodeType, variables: dict[str, Any]) -> None:
    """Give crossings to the functions of a module that was running when it imported ndfuse."""
    functions = [one for one in gc.get_referrers(*nested(module)) if type(one) is FunctionType]
    # Python runs a module's own code as a function too.
    functions = [one for one in functions if running_code(one) is not module]
    rewritten = functions and with_crossings(module, variables)
    twins = {id(original_of(code)): code for code in nested(rewritten)} if rewritten else {}
    for function in functions:
        if twin := twins.get(id(running_code(function))):
            function.__code__ = twin
