"""The items that a crate's documentation shows, read from rustdoc's JSON.

rustdoc is run on the libraries that cargo has built. Through cargo, asking for JSON would rebuild them all.
"""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rust_syntax import Node, Syntax, tagged

_PUBLIC_CRATES = ("ndfuse", "ndfuse_plugin")
# Those export items of these.
_INNER_CRATES = ("ndfuse_core", "ndfuse_profile", "ndfuse_types")
_STANDARD_CRATES = ("std", "core", "alloc")
_AUTO_TRAITS = ("Send", "Sync")
# Derives implement these too, depending on the toolchain. No program can name them.
_UNSTABLE_TRAITS = ("StructuralPartialEq", "TrivialClone")


def document(name: str, source: Path, edition: str, flags: list[str]) -> Node:
    """Return rustdoc's description of a crate, hidden items included."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["rustdoc", str(source), "--crate-name", name, "--edition", edition, "--out-dir", folder, *flags]
        command += ["--cap-lints=allow", "-Zunstable-options", "--output-format=json", "--document-hidden-items"]
        subprocess.run(command, env=os.environ | {"RUSTC_BOOTSTRAP": "1", "CARGO_PKG_VERSION": "0"}, check=True)
        crate: Node = json.loads(Path(folder, f"{name}.json").read_text())
    return crate


def _has(item: Node, attribute: str) -> bool:
    # Their form differs between toolchains.
    return attribute in json.dumps(item["attrs"])


class Crate:
    """One crate's description, whose items have the names that `exported` gives them."""

    def __init__(self, description: Node, exported: dict[str, str]) -> None:
        self.items: dict[str, Node] = description["index"]
        self.root = self.items[str(description["root"])]
        self._paths = {int(number): "::".join(entry["path"]) for number, entry in description["paths"].items()}
        self._exported = exported
        # The types that the lines so far mention, and that programs can use but not name.
        self.unnamed: set[str] = set()
        self._syntax = Syntax(self._name_of)

    def origin(self, number: int) -> str:
        """Return the path at which an item, of this crate or another, is defined."""
        return self._paths.get(number, "")

    def defines(self, origin: str) -> list[Node]:
        own = (self.items.get(str(number)) for number, path in self._paths.items() if path == origin)
        return [item for item in own if item and item["crate_id"] == 0]

    def shown(self, numbers: list[int | None]) -> list[Node]:
        items = (self.items.get(str(number)) for number in numbers)
        return [item for item in items if item and not _has(item, "doc(hidden)")]

    def _name_of(self, path: Node) -> str:
        """What is not exported has its crate's name and its own, which moving it between modules does not change."""
        origin = self.origin(path["id"]) or f"{self.root['name']}::{path['path']}"
        if origin in self._exported:
            return self._exported[origin].partition("::")[2]
        home, name = origin.partition("::")[0], origin.rpartition("::")[2]
        if home in _INNER_CRATES:
            self.unnamed.add(origin)
        # Which of serde's crates defines its traits depends on its release.
        return name if home in _STANDARD_CRATES else f"{home.replace('serde_core', 'serde')}::{name}"

    def _fields(self, name: str, item: Node, kind: Node | str) -> tuple[str, list[str]]:
        """Return how a struct or a variant may be matched, and a line for each field."""
        form, contents = tagged(kind)
        numbers = contents["fields"] if isinstance(contents, dict) else contents or []
        fields = self.shown(numbers)
        is_open = len(fields) < len(numbers) or _has(item, "non_exhaustive")
        is_open |= isinstance(contents, dict) and contents["has_stripped_fields"]
        lines = [f"{name}.{field['name']}: {self._syntax.type(field['inner']['struct_field'])}" for field in fields]
        listed = ".." if is_open else ", ".join(field["name"] for field in fields)
        return (f"({listed})" if form == "tuple" and not is_open else listed and f" {{ {listed} }}"), lines

    def describe(self, name: str, item: Node) -> Iterator[str]:
        """A line names all of an item's fields, variants or required methods if one more would break a program."""
        syntax, (kind, inner) = self._syntax, tagged(item["inner"])
        generics = inner.get("generics") if isinstance(inner, dict) else None
        head, tail = (syntax.parameters(generics), syntax.where(generics)) if generics else ("", "")
        match kind:
            case "function":
                yield f"{name}: {syntax.function(inner)}"
            case "constant" | "assoc_const" | "static":
                yield f"{name}: {kind.removeprefix('assoc_')} {syntax.type(inner['type'])}"
            case "type_alias" | "assoc_type":
                bounds = f": {syntax.bounds(inner['bounds'])}" if inner.get("bounds") else ""
                yield f"{name}: type{head}{bounds}" + (f" = {syntax.type(inner['type'])}" if inner["type"] else "")
            case "macro":
                yield f"{name}!: {' '.join(inner.partition('{')[2].split())}"
            case "struct" | "variant":
                pattern, fields = self._fields(name, item, inner["kind"])
                yield from [f"{name}: {kind}{head}{tail}{pattern}", *fields]
            case "enum":
                variants = self.shown(inner["variants"])
                listed = ".." if _has(item, "non_exhaustive") else ", ".join(each["name"] for each in variants)
                yield f"{name}: enum{head}{tail} {{ {listed} }}"
                yield from self._members(name, variants)
            case "trait":
                members = self.shown(inner["items"])
                bounds = f": {syntax.bounds(inner['bounds'])}" if inner["bounds"] else ""
                needed = ", ".join(sorted(member["name"] for member in members if _is_required(member)))
                yield f"{name}: {'unsafe ' * inner['is_unsafe']}trait{head}{bounds}{tail} {{ {needed} }}"
                yield from [f"{name}: dyn compatible"] * inner["is_dyn_compatible"]
                yield from self._members(name, members)
            case _:
                raise NotImplementedError(f"{name} is a {kind}")

    def _members(self, owner: str, members: list[Node]) -> Iterator[str]:
        for member in members:
            yield from self.describe(f"{owner}::{member['name']}", member)

    def implementations(self, crate_name: str) -> Iterator[str]:
        for item in self.items.values():
            block = item["inner"].get("impl")
            # Programs use a trait's implementation whether or not it is shown.
            if not block or (_has(item, "doc(hidden)") and not block["trait"]):
                continue
            mentioned = [self.origin(number) for number in _mentioned([block["for"], block["trait"]])]
            is_ours = [path for path in mentioned if not path or path.startswith((self.root["name"], *_INNER_CRATES))]
            if is_ours and all(path in self._exported for path in is_ours) and not block["blanket_impl"]:
                yield from (f"{crate_name}::{line}" for line in self._implementation(block))

    def _implementation(self, block: Node) -> Iterator[str]:
        syntax, members = self._syntax, self.shown(block["items"])
        trait = block["trait"] and syntax.path(block["trait"])
        if block["is_negative"] or trait in _UNSTABLE_TRAITS or (block["is_synthetic"] and trait not in _AUTO_TRAITS):
            return
        target = syntax.type(block["for"])
        if block["is_synthetic"]:
            yield f"{target}: is {trait}"
            return
        head, tail = syntax.parameters(block["generics"]), syntax.where(block["generics"])
        if trait:
            types = [(each["name"], each["inner"].get("assoc_type")) for each in members]
            chosen = "".join(f", {name} = {syntax.type(inner['type'])}" for name, inner in types if inner)
            yield f"{target}: impl{head} {trait}{tail}{chosen}"
        else:
            condition = f", in impl{head}{tail}" if head or tail else ""
            yield from (line + condition for line in self._members(target, members))


def _is_required(member: Node) -> bool:
    kind, inner = tagged(member["inner"])
    return not inner[{"function": "has_body", "assoc_type": "type", "assoc_const": "value"}[kind]]


def _mentioned(node: Any) -> Iterator[int]:
    if isinstance(node, dict) and "id" in node:
        yield node["id"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _mentioned(child)


def of_crate(name: str, descriptions: dict[str, Node]) -> list[str]:
    """List one of the described crates. The others are those whose items it exports."""
    exported: dict[str, str] = {}
    crates = {each: Crate(description, exported) for each, description in descriptions.items()}
    lines, items = [], []

    def visit(crate: Crate, path: str, item: Node) -> None:
        kind, inner = tagged(item["inner"])
        if kind == "module":
            lines.append(f"{path}: mod")
            for member in crate.shown(inner["items"]):
                visit(crate, f"{path}::{member['name'] or member['inner']['use']['name']}", member)
        elif kind != "use":
            exported.setdefault(crate.origin(item["id"]), path)
            items.append((crate, path, item))
        elif inner["is_glob"]:
            raise NotImplementedError(f"{path} is exported by a glob")
        elif own := crate.items.get(str(inner["id"])):
            visit(crate, path, own)
        elif (home := (origin := crate.origin(inner["id"])).partition("::")[0]) in crates:
            [defined] = crates[home].defines(origin)
            visit(crates[home], path, defined)
        else:
            assert not home.startswith("ndfuse"), f"{home} must be one of the inner crates"
            exported[origin] = path
            lines.append(f"{path}: from {home}")

    visit(crates[name], name, crates[name].root)
    lines += (line for crate, path, item in items for line in crate.describe(path, item))
    homes = {crate for crate, _, _ in items}
    lines += (line for crate in homes for line in crate.implementations(name))
    for origin in {origin for crate in homes for origin in crate.unnamed}:
        home, *_, last = origin.split("::")
        lines += crates[home].describe(f"{home}::{last}", crates[home].defines(origin)[0])
    return lines


def _cargo(root: Path, command: str) -> list[Node]:
    output = subprocess.run(shlex.split(command), cwd=root, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def of_project(root: Path, build: str) -> list[str]:
    [workspace] = _cargo(root, "cargo metadata --no-deps --format-version=1")
    packages = {package["name"].replace("-", "_"): package for package in workspace["packages"]}
    libraries: dict[str, list[Node]] = {}
    for message in _cargo(root, f"{build} --quiet --message-format=json"):
        files = [file for file in message.get("filenames", ()) if file.endswith((".rlib", ".rmeta"))]
        if files and not message["profile"]["test"] and "bin" not in message["target"]["kind"]:
            libraries.setdefault(message["target"]["name"], []).append(message | {"file": Path(files[0])})

    def describe(name: str) -> Node:
        [built] = [each for each in libraries[name] if each["package_id"] == packages[name]["id"]]
        flags = [f'--cfg=feature="{feature}"' for feature in built["features"]]
        for dependency in packages[name]["dependencies"]:
            if dependency["kind"] is None:
                crate = dependency["name"].replace("-", "_")
                for library in libraries.get(crate, []):
                    flags += [f"--extern={crate}={library['file']}", f"-Ldependency={library['file'].parent}"]
        return document(name, Path(built["target"]["src_path"]), built["target"]["edition"], flags)

    with ThreadPoolExecutor() as pool:
        names = _PUBLIC_CRATES + _INNER_CRATES
        descriptions = dict(zip(names, pool.map(describe, names), strict=True))
    features = [f"ndfuse: feature {feature}" for feature in packages["ndfuse"]["features"]]
    return features + [line for name in _PUBLIC_CRATES for line in of_crate(name, descriptions)]
