"""Gives crossings to a script that has run nothing but imports when it imports ndfuse.

Its code is already running, and cannot be changed. So when the import has ended, the rest of the script is run
rewritten, and the process ends before Python goes on with the original.
"""

import ast
import gc
import sys
from types import CodeType, FrameType, FunctionType
from typing import Any

from .._native import running_code
from .._ownership import Owner, owner_of_file
from .linking import has_crossings, nested, original_of
from .loading import FUTURE_FLAGS, quietly, with_crossings


def take_over(frames: list[FrameType]) -> None:
    """Arrange it, if that is sound. `frames` are those of the importing modules, the script's last."""
    main = frames[-1]
    if has_crossings(main.f_code) or not (rest := _rest_of(main)):
        return
    modules = [(frame.f_code, frame.f_globals) for frame in frames[:-1]]

    def on_next_line(frame: FrameType, event: str, _: Any) -> None:
        sys.settrace(None)
        frame.f_trace = None
        if event == "line":
            from .._runner.program import run_as_main

            for code, variables in modules:
                _rewrite_functions(code, variables)
            # Inside a trace function, the script's own debugger or profiler would hear nothing.
            sys.call_tracing(run_as_main, (lambda: exec(rest, frame.f_globals),))
            raise SystemExit

    main.f_trace = on_next_line
    sys.settrace(lambda *_: None)


def _rest_of(main: FrameType) -> CodeType | None:
    """Return the code of the statements after the running import, if all before it are imports too."""
    name = main.f_code.co_filename
    try:
        with open(name, "rb") as file, quietly():
            tree = ast.parse(file.read(), name)
            if compile(tree, name, "exec", dont_inherit=True) != main.f_code:
                return None
            done = [statement for statement in tree.body if statement.lineno <= main.f_lineno]
            imports = done[1:] if ast.get_docstring(tree) is not None else done
            if len(done) == len(tree.body) or not all(isinstance(one, (ast.Import, ast.ImportFrom)) for one in imports):
                return None
            # The `pass` keeps a string from becoming the docstring.
            rest = [ast.copy_location(ast.Pass(), tree.body[len(done)]), *tree.body[len(done) :]]
            flags = main.f_code.co_flags & FUTURE_FLAGS
            code: CodeType = compile(ast.Module(rest, []), name, "exec", flags, dont_inherit=True)
            return code
    except (OSError, SyntaxError, ValueError):
        return None


def _rewrite_functions(module: CodeType, variables: dict[str, Any]) -> None:
    """Give crossings to the functions of a module that was running when it imported ndfuse."""
    rewritten = owner_of_file(module.co_filename) is Owner.PROGRAM and with_crossings(module, variables)
    twins = {id(original_of(code)): code for code in nested(rewritten)} if rewritten else {}
    for function in gc.get_referrers(*nested(module)):
        if type(function) is FunctionType and (twin := twins.get(id(running_code(function)))):
            function.__code__ = twin
