"""Installed code that counts as the program's: the packages that are included, and those of console scripts."""

import importlib.machinery
import importlib.util
import os
import sys

from .._ownership import Owner, claim, owner_of_file


def _paths_of(name: str) -> list[str]:
    """Return the folders or the file of a package or a module, without importing it or its parents."""
    first, *rest = name.split(".")
    spec = importlib.util.find_spec(first) if first.isidentifier() and first != "__main__" else None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = importlib.machinery.PathFinder.find_spec(part, list(folders)) if folders else None
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []


def include_if_possible(name: str) -> bool:
    """Make a package part of the program, unless it is absent, or is NumPy, ndfuse or Python's own."""
    if name.partition(".")[0] in ("numpy", "ndfuse", *sys.stdlib_module_names):
        return False
    paths = _paths_of(name)
    for path in paths:
        if owner_of_file(path) is Owner.LIBRARY:
            claim(path)
    return bool(paths)


def include(name: str) -> None:
    """As `include_if_possible`, but with a `ValueError` that says why not. The name may be the one given to pip."""
    if include_if_possible(name):
        return
    if name.partition(".")[0] in ("numpy", "ndfuse", *sys.stdlib_module_names):
        raise ValueError(f"cannot include {name!r}: NumPy, ndfuse and the standard library are never the program")
    from importlib import metadata

    def spelling(distribution: str) -> str:
        return distribution.lower().replace("_", "-")

    packages = [
        one for one, owners in metadata.packages_distributions().items() if spelling(name) in map(spelling, owners)
    ]
    if not any([include_if_possible(package) for package in packages]):  # noqa: C419  # each must be included
        raise ValueError(f"cannot include {name!r}: no package of that name is installed for {sys.executable}")


def console_script(command: str) -> str | None:
    """Return the path of a command on `PATH` or beside this Python, and include the package that provides it."""
    import shutil
    import sysconfig
    from importlib import metadata

    path = shutil.which(command) or shutil.which(command, path=sysconfig.get_path("scripts"))
    for entry in metadata.entry_points(group="console_scripts", name=os.path.basename(command)) if path else ():
        include_if_possible(entry.module.partition(".")[0])
    return path
