"""The arguments of `python -m ndfuse`. As with `python`, the options end where the program is named."""

import sys
from typing import Any, NamedTuple, NoReturn

from .._native import command, setting

_USAGE = "usage: python -m ndfuse [option] ... (script | directory | zip | -m module | -c source | -) [argument] ..."
_HELP = f"""{_USAGE}

Run a Python program, giving it ndfuse wherever its own code imports NumPy. The script may also be the name of an
installed command, whose package then counts as the program's own code.

options:
  --include PACKAGE make an installed package part of the program (or NDFUSE_INCLUDE); may be repeated
  --no-clock-flush  do not finish pending work when the program reads a clock (or NDFUSE_CLOCK_FLUSH=off)
  --check           repeat the run on the reference backend, and report the first line where they differ
  --compare         run on ndfuse and on NumPy, and report both times and where the results differ
  --profile         print where the time went, to standard error
  --profile=FILE    write that to a file instead: .txt, .json, .trace.json or .html; may be repeated
  --version         show ndfuse's version
  -h, --help        show this text
"""

# Each option, with the setting that it changes and the value that it gives.
_OPTIONS = {"--no-clock-flush": ("clock_flush", False), "--check": ("check", True), "--compare": ("compare", True)}


class Request(NamedTuple):
    # "-m", "-c", "-", or "" for a path.
    mode: str
    target: str
    arguments: list[str]
    settings: dict[str, Any]


def refuse(problem: str) -> NoReturn:
    print(f"ndfuse: {problem}", file=sys.stderr)
    raise SystemExit(2)


def _settings_from_environment() -> dict[str, Any]:
    try:
        return {"clock_flush": setting("clock_flush"), "check": False, "compare": False, "profile": [], "include": []}
    except ValueError as error:
        refuse(str(error))


def parse(arguments: list[str]) -> Request:
    settings, rest = _settings_from_environment(), list(arguments)
    while rest:
        word = rest.pop(0)
        if word in ("-h", "--help"):
            print(_HELP, end="")
            raise SystemExit(0)
        if word == "--version":
            raise SystemExit(command(["ndfuse", word]))
        if word in _OPTIONS:
            name, value = _OPTIONS[word]
            settings[name] = value
        elif word.partition("=")[0] == "--profile":
            settings["profile"].append(word.partition("=")[2])
        elif word.partition("=")[0] == "--include":
            if not (names := word.partition("=")[2] if "=" in word or not rest else rest.pop(0)):
                refuse(f"--include needs the name of a package\n{_USAGE}")
            settings["include"] += names.replace(",", " ").split()
        elif word[:2] in ("-m", "-c"):
            if not word[2:] and not rest:
                refuse(f"{word} needs an argument\n{_USAGE}")
            return Request(word[:2], word[2:] or rest.pop(0), rest, settings)
        elif word == "-":
            return Request("-", word, rest, settings)
        elif not word.startswith("-"):
            return Request("", word, rest, settings)
        elif word != "--":
            refuse(f"unknown option {word}; Python's own options go before -m ndfuse\n{_USAGE}")
        elif rest:
            return Request("", rest.pop(0), rest, settings)
    refuse(f"no program was named\n{_USAGE}")
