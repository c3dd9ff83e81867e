#!/usr/bin/env python3
"""Shows that the random loops can fail: plants faults in a copy of the loop compiler, and sees each caught.

The copy is built once, in target/planted_loops, with every fault behind a switch that the variable PLANTED turns on.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from planting import ROOT, Faults, plant

COPY = ROOT / "target" / "planted_loops"
FOLDER = "ffi/python/src/loops/"
PROGRAMS = 3000
FAULTS: Faults = {
    "a float's warning is missed": ("translate/exits.rs", "std::mem::take(&mut self.suspects)", "Vec::new()"),
    "an effect is done again after an exit": (
        "translate/instructions.rs",
        "std::mem::take(&mut self.has_effect)",
        "false",
    ),
    "an integer wraps": ("translate/arithmetic.rs", "rules == Rules::Ufunc", "true"),
    "a quotient is rounded towards zero": ("translate/arithmetic.rs", "dtype.kind() != Kind::Signed", "true"),
    "max takes the last of equals": ("translate/builtins.rs", "Op::Greater", "Op::GreaterEqual"),
    "an assignment reads what it has written": (
        "translate/sweeps.rs",
        "self.copy(&formula, target.dtype, &formula.shape).map(|view| self.formula_of_view(view))",
        "Ok(formula.clone())",
    ),
    "one array becomes two objects": ("boxing.rs", "key.1 != UNNAMED as u64", "false"),
    "a step does not change the variables": (
        "translate/variables.rs",
        "is_private && value.ty.is_plain()",
        "value.ty.is_plain()",
    ),
    "turns on other threads are not undone": ("parallel.rs", "share.undo()", "()"),
    "an arm that is not taken stores": (
        "../../../../loops/src/predicate.rs",
        "self.define_in(head, Definition::Load(WORD, address, offset), Ty::Int)",
        "stores.iter().find_map(|other| other.get(&offset).copied()).unwrap()",
    ),
}


def build() -> Path:
    """Return the folder of a Python package that has the faults."""
    plant({fault: (os.path.normpath(FOLDER + file), old, new) for fault, (file, old, new) in FAULTS.items()}, COPY)
    environment = os.environ | {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1"}
    command = ["cargo", "build", "--locked", "--quiet", "-p", "ndfuse-python", "--target-dir=target"]
    subprocess.run(command, cwd=COPY, env=environment, check=True)
    shutil.copy(COPY / "target/debug/libndfuse_python.so", COPY / "ffi/python/ndfuse/_native.abi3.so")
    return COPY / "ffi/python"


def hunt(package: Path) -> list[str]:
    """Return the faults that are missed."""
    missed = []
    for fault in FAULTS:
        environment = os.environ | {"PYTHONPATH": str(package), "PLANTED": fault, "NDFUSE_THREADS": "2"}
        command = [sys.executable, "-m", "ndfuse", ROOT / "tests/python/random_loops.py", "0", str(PROGRAMS), "--first"]
        output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
        report = output[output.find("\nseed ") :] if "\nseed " in output else ""
        print(fault, report or "is not caught", sep="", flush=True)
        missed += [] if report else [fault]
    return missed


if __name__ == "__main__" and (faults := hunt(build())):
    sys.exit(f"not caught: {faults}")
