"""The declarations, constants and struct layouts of a C header, and of those that it includes."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycparser import CParser, c_ast, c_generator

# They rise with each release that adds something.
_RISING = ("NDF_API_MINOR", "NDF_API_VERSION", "NDFP_REVISION")
_INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_SYSTEM_TYPES = ["size_t", "ptrdiff_t", "intptr_t", "uintptr_t", *_INTEGERS]


def _run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _walk(node: Any) -> Iterator[Any]:
    yield node
    for child in node:
        yield from _walk(child)


def _type_of(declaration: Any) -> str:
    """Parameters' names are left out, since no program depends on them."""
    for node in _walk(declaration.type):
        if isinstance(node, c_ast.TypeDecl):
            node.declname = None
    text: str = c_generator.CGenerator().visit(c_ast.Typename(None, [], None, declaration.type))
    return text


def _facts(node: Any) -> Iterator[tuple[str, str | None]]:
    """Yield each line of a declaration, and the expression whose value ends it, if one does."""
    node = node.decl if isinstance(node, c_ast.FuncDef) else node
    for part in list(_walk(node.type)):
        if isinstance(part, c_ast.Enumerator):
            yield f"{part.name} = ", part.name
        elif isinstance(part, c_ast.Struct | c_ast.Union) and part.decls:
            name, fields, part.decls = node.name or part.name, part.decls, None
            whole = node.name or f"{type(part).__name__.lower()} {name}"
            for field in fields:
                yield f"{name}.{field.name}: {_type_of(field)} at ", f"offsetof({whole}, {field.name})"
            # One that starts with its size may grow.
            if fields[0].name != "struct_size":
                yield f"{name}: size ", f"sizeof({whole})"
    if node.name:
        yield " ".join([f"{node.name}:", *node.storage, _type_of(node)]), None


def _macro_facts(definition: str) -> tuple[str, str | None]:
    _, name, value = f"{definition} ".split(" ", 2)
    if not value.strip() or "(" in name or name in _RISING:
        return re.sub(r"([(,])\w+", r"\1_", name) + ": macro", None
    return f"{name}: macro = ", name


def of_header(header: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # pycparser reads only standard C, which the system's headers are not.
        for system in ("stddef.h", "stdint.h"):
            (folder / system).touch()
        expand = ("cc", "-std=c99", "-E", "-P", "-undef", "-nostdinc", "-I", folder)
        known = "".join(f"typedef int {name};" for name in _SYSTEM_TYPES)
        nodes = CParser().parse(known + _run(*expand, header)).ext[len(_SYSTEM_TYPES) :]
        defined, predefined = (_run(*expand, "-dM", file).splitlines() for file in (header, folder / "stddef.h"))
        facts = [fact for node in nodes for fact in _facts(node)]
        facts += map(_macro_facts, set(defined).difference(predefined))
        prints = "".join(f'printf("%lld\\n", (long long)({expression}));' for _, expression in facts if expression)
        includes = f'#include <stddef.h>\n#include <stdio.h>\n#include "{header.resolve()}"\n'
        (folder / "values.c").write_text(f"{includes}int main(void) {{ {prints} }}\n")
        _run("cc", "-o", folder / "values", folder / "values.c")
        values = iter(_run(folder / "values").split())
    return [line + (next(values) if expression else "") for line, expression in facts]


def of_project(root: Path) -> list[str]:
    headers = ("ffi/c/include/ndfuse.h", "backends/plugin/include/ndfuse_plugin.h")
    return [line for header in headers for line in of_header(root / header)]
