"""The extension module's layers use each other one way. For the Python package, `lint-imports` checks the same."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "ffi/python/src"


def layers_of(root):
    """Return each module's layer, counted from the lowest, as the comments in `lib.rs` give them."""
    parts = root.split("// Layer: ")[1:]
    return {name: level for level, part in enumerate(parts) for name in re.findall(r"(?m)^mod (\w+);", part)}


def modules_used(text):
    """Return the first word of each path from the crate's root, as in `crate::a::b` and `crate::{a, b::c}`."""
    lists = [re.sub(r"::(\w+|\{[^}]*\})", "", found) for found in re.findall(r"crate::\{([^;]*)\};", text)]
    return {*re.findall(r"crate::(\w+)", text), *re.findall(r"\w+", " ".join(lists))}


def test_paths_are_read_in_each_form():
    text = "use crate::a::x; use crate::{b, c::{y, z}, d::w}; fn f() { crate::e::g() }"
    assert modules_used(text) == set("abcde")


def test_no_module_uses_a_higher_layer():
    layers = layers_of((SOURCE / "lib.rs").read_text())
    assert layers["array"] < layers["compat"] < layers["crossing"]
    wrong = [
        f"{path.relative_to(SOURCE)} uses {used}"
        for path in SOURCE.rglob("*.rs")
        if (owner := path.relative_to(SOURCE).parts[0].removesuffix(".rs")) != "lib"
        for used in modules_used(path.read_text())
        if layers.get(used, 0) > layers[owner]
    ]
    assert not wrong
