"""Makes a copy of the source that has every fault behind a switch, which the variable PLANTED turns on."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# For each fault's name: a file, an expression in it, and what takes the place of that.
Faults = dict[str, tuple[str, str, str]]


def plant(faults: Faults, copy: Path) -> None:
    """The copy starts with the checkout's build, and keeps the dates of unchanged files, so cargo rebuilds little."""
    built, own = ROOT / "target" / "debug", copy / "target" / "debug"
    if built.exists() and not own.exists():
        shutil.copytree(built, own, ignore=shutil.ignore_patterns("incremental", "examples"))
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        source = text = (ROOT / name).read_bytes()
        for fault, (file, right, wrong) in faults.items():
            if file == name:
                if source.count(right.encode()) != 1:
                    sys.exit(f"'{right}' must be in {file} just once")
                switch = f'std::env::var_os("PLANTED").is_some_and(|fault| fault == "{fault}")'
                text = text.replace(right.encode(), f"(if {switch} {{ {wrong} }} else {{ {right} }})".encode())
        target = copy / name
        if not target.exists() or target.read_bytes() != text:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target) if text == source else target.write_bytes(text)
