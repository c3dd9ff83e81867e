"""The commands' arguments and flags, read from their help, and the settings and variables."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

_PACKAGE_COMMAND = "import sys; from ndfuse._command import main; sys.exit(main())"
_SOURCES = ("src", "core", "backends", "ffi", "profile", "sharing", "trace")


def of_help(name: str, text: str) -> Iterator[str]:
    """Read the help of clap, of argparse, or of one that is laid out as theirs is."""
    usage = re.search(r"(?ims)^usage: .*?$(?=\n\S|\n\n)", text)
    assert usage, f"{name} has no usage line"
    # What is required, and the positions of the rest.
    operands = re.sub(r"\[-[^]]*\]|\[OPTIONS\]|\[option\] \.\.\.", "", usage[0][len("usage: ") :])
    yield " ".join(operands.split())
    for entry, meaning in re.findall(r"(?m)^ {2,6}(--?\w.*?)(?:$| {2,})(.*)", text):
        value = " VALUE" if re.search(r"[ =][<A-Z{]", entry) else ""
        aliases = re.findall(r"\[alias(?:es)?: (.*?)\]", meaning)
        for flag in re.findall(r"(?<![\w-])--?[\w-]+", " ".join([entry, *aliases])):
            yield f"{name} {flag}{value}"
            for choices in re.findall(r"\[possible values: (.*?)\]", meaning) + re.findall(r"\{(.*?)\}", entry):
                yield from (f"{name} {flag} {choice.strip()}" for choice in choices.split(","))


def of_settings(page: str) -> Iterator[str]:
    """Read the table in `docs/configuration.md`, which a Rust test holds equal to the code's."""
    for key, variable, values in re.findall(r"(?m)^\| `(\w+)` \| `(NDFUSE_\w+)` \|[^|]*\| ([^|]*) \|", page):
        yield from (f"setting {key}", f"variable {variable}")
        yield from (
            f"setting {key} = {value}" for value in re.split(r",? or |, ", re.sub(" such as [^,]*", "", values))
        )


def of_source(text: str) -> list[str]:
    return [f"variable {name}" for name in re.findall(r'"((?:NDFUSE|GPUARRAY)_(?!TEST_)[A-Z_]+)"', text)]


def _help(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments, "--help"], stdout=subprocess.PIPE, text=True, check=True).stdout


def of_project(root: Path) -> Iterator[str]:
    for module in ("ndfuse", "ndfuse.bench"):
        yield from of_help(f"python -m {module}", _help("-m", module))
    overview = _help("-c", _PACKAGE_COMMAND)
    yield from of_help("ndfuse", overview)
    for command in re.findall(r"(?m)^  (\S+)", overview.split("Commands:\n")[1].split("\n\n")[0]):
        if command != "help":
            yield from of_help(f"ndfuse {command}", _help("-c", _PACKAGE_COMMAND, command))
    yield from of_settings((root / "docs/configuration.md").read_text())
    for path in (path for folder in _SOURCES for path in (root / folder).rglob("*") if path.suffix in (".rs", ".py")):
        yield from of_source(path.read_text())
