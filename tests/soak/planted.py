#!/usr/bin/env python3
"""Shows that the random programs can fail: plants faults in a copy of the source, and sees each caught and shrunk.

    planted.py [START_OF_A_NAME ...]

The copy is built once, in target/planted, with every fault behind a switch that the variable PLANTED turns on.
"""

import json
import os
import re
import subprocess
import sys

from planting import ROOT, Faults, plant

COPY = ROOT / "target" / "planted"
# The settings of each hunt for a fault, and its number of programs.
HUNTS: list[tuple[dict[str, int], int]] = [({}, 15_000), ({"large": 1}, 3000), ({"steps": 1}, 1000)]
MOST_LINES = 16

OVERLAP, PLAN_KEY = "core/src/array/overlap.rs", "core/src/plan/key.rs"
WAVEFRONT, RINGS = "core/src/backend/wavefront.rs", "backends/cpu/src/schedule/rings.rs"
FEED, INDEXED = "core/src/plan/feed.rs", "backends/cpu/src/indexed/"
EMITTER = "backends/cpu/src/jit/"
FAULTS: Faults = {
    "overlap: views that barely meet are disjoint": (OVERLAP, "b.byte_span().end - 1", "b.byte_span().end - 9"),
    "overlap: a shift has no reach": (OVERLAP, "Some(Shift { axis, reach })", "Some(Shift { axis, reach: 0 })"),
    "plan key: no offsets between views": (PLAN_KEY, "(offset - self.anchors[id]) as u64", "0"),
    "plan key: no names": (
        PLAN_KEY,
        "[storage.is_allocated(), is_assembled, held, is_optional, named]",
        "[storage.is_allocated(), is_assembled, held, is_optional, false]",
    ),
    "plan key: no strides": (PLAN_KEY, "stride as u64", "0"),
    "addresses: a coordinate may carry": (
        "core/src/plan/reindex.rs",
        "0 <= low && high < end",
        "0 <= low && high <= end",
    ),
    "addresses: a piece may share its writer's loop": (
        "core/src/plan/group.rs",
        "earlier.late || earlier.scattered || access.scattered",
        "earlier.late",
    ),
    "addresses: a tile is read in place under a later piece": (
        "backends/cpu/src/interpret/fetch.rs",
        "self.rectangles[window].is_empty()",
        "self.rectangles[window].rows < usize::MAX",
    ),
    "addresses: a draw starts between blocks": (
        "backends/cpu/src/random/generator.rs",
        "first.min(last) as usize / SHARERS * SHARERS",
        "first.min(last) as usize",
    ),
    "addresses: strips leave out a column": (
        "backends/cpu/src/interpret/mod.rs",
        "strip.end.min(columns.end)",
        "strip.end.min(columns.end) - usize::from(strip.start > 0)",
    ),
    "wavefront: a stage runs a row too soon": (
        WAVEFRONT,
        "(high - 1).div_euclid(pitch.abs())",
        "(high - 1).div_euclid(pitch.abs()) - 1",
    ),
    "wavefront: a band takes a row of the seam above it": (
        WAVEFRONT,
        "low.div_euclid(pitch.abs()) + 1",
        "low.div_euclid(pitch.abs()) + 2",
    ),
    "wavefront: a write need not wait for a read": (WAVEFRONT, "a.writes || b.writes", "a.writes"),
    "wavefront: a ring has no room for the rows in reach": (RINGS, "block + rows.len()", "block"),
    "wavefront: a band keeps the rows that its seam needs": (RINGS, "start..end.min(covered)", "start..start"),
    "wavefront: a piece of a sum lacks its last rows": (
        "backends/cpu/src/schedule/pieces.rs",
        "end + fold.late",
        "end + fold.early",
    ),
    "variants: any access fits": ("backends/cpu/src/variants.rs", "variant.accesses == accesses", "true"),
    "emitter: a row's last vector repeats an update": (EMITTER + "loops.rs", "!self.is_in_place", "true"),
    "emitter: a row's last integers are loaded whole": (
        EMITTER + "x86/memory.rs",
        "if repeats { broadcast(dtype.size()) } else { LOAD }",
        "if repeats && !(dtype.is_integer() && self.span == Span::Element) { broadcast(dtype.size()) } else { LOAD }",
    ),
    "emitter: unsigned integers compare as signed": (EMITTER + "operations.rs", "dtype.kind() == Kind::Signed", "true"),
    "masks: any two formulas are equal": ("core/src/array/selection.rs", "own.terms == other.terms", "true"),
    "feed: a producer moves past a write of its input": (FEED, "may_move(&groups[earlier..=at])", "true"),
    "feed: a named value is not stored": (FEED, "!lives[access.base].is_stored()", "true"),
    "compaction: each block starts at rank 0": (INDEXED + "masked.rs", "total.fetch_add(count, Relaxed)", "0"),
    "scatter: blocks take no turns": (
        INDEXED + "blocks.rs",
        "self.progress.turns.load(Acquire) != block.number",
        "false",
    ),
    "threads: one task is stolen again and again": (
        "backends/cpu/src/threads.rs",
        "share.stolen.fetch_add(1, Relaxed)",
        "0",
    ),
    "emitter: a sum's blocks meet in another order": (
        "backends/cpu/src/interpret/lanes.rs",
        "(block(blocks - 4) + block(blocks - 3)) + (block(blocks - 2) + last(blocks - 1))",
        "block(blocks - 4) + block(blocks - 3) + block(blocks - 2) + last(blocks - 1)",
    ),
}


def build() -> str:
    plant(FAULTS, COPY)
    command = ["cargo", "test", "--locked", "--quiet", "--no-run", "--test", "engine", "--workspace"]
    command += ["--exclude", "ndfuse-python", "--message-format=json", "--target-dir=target"]
    messages = map(json.loads, subprocess.check_output(command, cwd=COPY, text=True).splitlines())
    return next(str(m["executable"]) for m in messages if m.get("executable") and m["target"]["name"] == "engine")


def hunt(tests: str, fault: str, **settings: object) -> str | None:
    """What the hunt prints, if it fails."""
    variables = {f"NDFUSE_TEST_{name.upper()}": str(value) for name, value in settings.items()}
    environment = os.environ | variables | {"PLANTED": fault, "RUST_BACKTRACE": "0"}
    run = subprocess.run([tests, "every_way_of_running"], env=environment, capture_output=True, text=True)
    return run.stdout + run.stderr if run.returncode else None


def catch(tests: str, fault: str, settings: dict[str, int], programs: int) -> str | None:
    """The shrunk program. One that fails only with the caches that others left cannot be shrunk, so it goes on."""
    seed = 0
    while seed < programs and (output := hunt(tests, fault, seed=seed, programs=programs - seed, **settings)):
        seed = int(re.findall(r"(?:seed |SEED=)(\d+)", output)[-1])
        if "NDFUSE_TEST_FORK" in output:
            output = hunt(tests, fault, seed=seed, fork=1, **settings) or ""
        if shrunk := re.search(r"seed \d+ fails, and shrinks.*\n( +\d+  .*\n)+", output):
            return shrunk[0]
        seed += 1
    return None


def main() -> None:
    faults = [fault for fault in FAULTS if fault.startswith(tuple(sys.argv[1:]) or "")]
    if not faults:
        sys.exit(f"no fault's name starts with any of {sys.argv[1:]}")
    tests, missed = build(), []
    if output := hunt(tests, "none", programs=1000):
        sys.exit(f"the hunt fails with no fault planted:\n{output}")
    for fault in faults:
        program = next(filter(None, (catch(tests, fault, *plan) for plan in HUNTS)), None)
        print(f"{fault}\n{program or 'not caught'}", flush=True)
        if not program or program.count("\n") > MOST_LINES + 1:
            missed.append(fault)
    if missed:
        sys.exit(f"not caught, or not shrunk to {MOST_LINES} lines: {missed}")


if __name__ == "__main__":
    main()
