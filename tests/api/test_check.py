"""Each check fails on what would break a program, and takes a harmless addition as new lines alone."""

import textwrap
import types

import c_surface
import command_surface
import pytest
import python_surface
import rust_surface
from check import compare

C = """
#include <stddef.h>
#include <stdint.h>
#define LIMIT (8 * 8)
enum { RED = 1, GREEN };
typedef struct pair { int32_t low, high; } pair;
typedef struct info { size_t struct_size; const char *name; } info;
int32_t paint(const pair *where, void (*done)(int code));
"""
RUST = """
mod inner {
    #[derive(Clone)]
    pub struct Pair { pub low: u8 }
    impl Pair { pub fn scale<T: Into<f64>>(&self, by: T) -> f64 { by.into() } }
}
pub use inner::Pair;
pub struct Handle(u8);
pub enum Closed { Red }
#[non_exhaustive]
pub enum Open { One }
pub trait Paint { fn paint(&self); }
#[doc(hidden)]
pub fn inside() {}
"""
PYTHON = """
class _Report:
    def __init__(self): self.total = 0
    def save(self, path): ...
def run(program, /, steps=1, *, quiet=False) -> _Report: ...
"""
HELP = """Usage: tool [OPTIONS] <FILE>

Options:
  -d, --device <NAME>  Where [alias: --on]
      --quiet          Say less
"""
SETTINGS = "| `log` | `NDFUSE_LOG` | Logs. | off, warn or info | `warn` | no |\n"


def list_c(text, folder):
    (folder / "a.h").write_text(text)
    return c_surface.of_header(folder / "a.h")


def list_rust(text, folder):
    (folder / "a.rs").write_text(text)
    return rust_surface.of_crate("a", {"a": rust_surface.document("a", folder / "a.rs", "2024", [])})


def list_python(text, _):
    module, lister = types.ModuleType("a"), python_surface.Lister("a")
    exec(textwrap.dedent(text), vars(module))
    return [*lister.module("a", module), *lister.results()]


# Each change has the text to replace, its replacement, and the start of a line that it breaks, if it breaks one.
SURFACES = {
    "c": (C, list_c, [
        ("8 * 8", "8 * 4", "LIMIT"),
        ("RED = 1", "RED = 2", "GREEN"),
        ("low, high;", "low, high, more;", "pair: size"),
        ("const char *name;", "int flags; const char *name;", "info.name"),
        ("int code", "long code", "paint"),
    ], [("*name;", "*name; int flags;"), ("GREEN }", "GREEN, BLUE }"), ("*where", "*place")]),
    "rust": (RUST, list_rust, [
        ("Into<f64>", "Into<f64> + Copy", "a::Pair::scale"),
        ("#[derive(Clone)]", "", "a::Pair: impl Clone"),
        ("low: u8", "low: u8, pub high: u8", "a::Pair: struct"),
        ("Handle(u8)", "Handle(*mut u8)", "a::Handle: is Send"),
        ("Red", "Red, Green", "a::Closed: enum"),
        ("fn paint(&self);", "fn paint(&self); fn dry(&self);", "a::Paint: trait"),
    ], [("One", "One, Two"), ("fn paint(&self);", "fn paint(&self); fn dry(&self) {}"), ("inside", "within")]),
    "python": (PYTHON, list_python, [
        ("steps=1", "steps=2", "a.run: takes steps"),
        ("quiet=False", "quiet=False, device", "a.run(_)"),
        ("path", "file", "<_Report>.save"),
        ("self.total", "self._total", "<_Report>.total"),
    ], [("quiet=False", "quiet=False, device=None"), ("program", "script")]),
    "help": (HELP, lambda text, _: command_surface.of_help("tool", text), [
        ("-d, ", "    ", "tool -d VALUE"),
        (" [alias: --on]", "", "tool --on VALUE"),
        ("--quiet     ", "--quiet <HOW>", "tool --quiet"),
        ("<FILE>", "<FILE> <OTHER>", "tool <FILE>"),
    ], [("Say less", "Hush\n      --loud  Say more")]),
    "settings": (SETTINGS, lambda text, _: command_surface.of_settings(text), [
        ("off, ", "", "setting log = off"),
        ("NDFUSE_LOG", "NDFUSE_LOGS", "variable NDFUSE_LOG"),
    ], [("off, ", "off, error, ")]),
}  # fmt: skip


def changed(text, changes):
    for old, new, *_ in changes:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(("text", "lines_of", "breaks", "additions"), SURFACES.values(), ids=SURFACES)
def test_a_break_is_named_and_an_addition_must_be_listed(tmp_path, text, lines_of, breaks, additions):
    listing = tmp_path / "listing.txt"
    assert compare(listing, lines_of(text, tmp_path), add=True) == []
    before = listing.read_text().splitlines()

    grown = list(lines_of(changed(text, additions), tmp_path))
    problems = compare(listing, grown)
    assert problems and all(": not listed yet: " in problem for problem in problems)

    problems = compare(listing, lines_of(changed(text, breaks), tmp_path), add=True)
    after = listing.read_text().splitlines()
    assert set(before) < set(after)
    for *_, start in breaks:
        named = [
            f"{listing}:{at}: gone or changed: {line}" for at, line in enumerate(after, 1) if line.startswith(start)
        ]
        assert set(named) & set(problems), start
