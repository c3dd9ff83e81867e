"""Damaged device strings, settings and settings files: fuzz_settings.py SEED STRINGS FILES.

Each must be taken, or be refused with a `ValueError` that changes nothing. No device is opened.
"""

import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy  # noqa: F401  Each child then imports only ndfuse.

DEVICES = ["cpu", "ndarray", "cuda", "cuda0", "cuda12", "opencl0:0", "opencl10:3", "mpi:cpu", "mpi:opencl0:0", "own:a"]
VALUES = ["on", "off", "auto", "none", "4", "1e6", "1_000", "4GiB", "1.5 MB", "2k", "warn", "always", "~/a", "a:b", ""]
LINES = [
    *('device = "cpu"', "threads = 2", "fusion = false", "eager_below = 0x10", 'memory_limit = "4GiB"', "# é"),
    *("split_from = 1e3", "log = 'off'", 'plugin_path = ["a", "b"]', 'cache_dir = """a"""', "[a.b]", "a = {b = 1}"),
]
PIECES = [*":=[]{}\"'#.,-+_ \t\r\n\0\\%~/09eé٣İ😀\udc80\ufeff", "mpi:", "cuda", "9" * 30, "inf", "nan", "1979-05-27"]


def damage(rng, text):
    for _ in range(rng.choice([0, 1, 1, 2, 4])):
        at, piece = rng.randint(0, len(text)), rng.choice(PIECES)
        insert = rng.choice(["", piece, piece, text[rng.randint(0, len(text)) :][:20]])
        text = text[:at] + insert * rng.choice([1] * 30 + [20_000]) + text[at + rng.choice([0, 0, 1, 3]) :]
    return text


def is_taken(action):
    try:
        action()
    except ValueError as error:
        assert type(error) is ValueError and str(error), repr(error)
        return False
    return True


def try_file(rng, folder):
    """The file is read once, so each has a process."""
    text = damage(rng, "\n".join(rng.sample(LINES, rng.randint(1, 3))))
    (path := folder / "ndfuse.toml").write_bytes(text.encode(errors="surrogateescape"))
    is_named = rng.random() < 0.5
    if (child := os.fork()) == 0:
        try:
            os.environ["NDFUSE_CONFIG"] = str(path) if is_named else ""
            os._exit(is_taken(lambda: __import__("ndfuse").configure()))
        finally:
            traceback.print_exc()
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1), f"status {status} for {text[:200]!r}"
    path.unlink()
    return "file", bool(status)


def try_string(rng):
    import ndfuse

    before = ndfuse.configure()
    key = "device" if rng.random() < 0.4 else rng.choice(list(before))
    text = damage(rng, rng.choice(DEVICES if key == "device" else VALUES))
    try:
        if taken := is_taken(lambda: ndfuse.configure(**{key: text})):
            understood = ndfuse.configure()
            ndfuse.configure(**{key: understood[key]})
            assert ndfuse.configure() == understood
            ndfuse.configure(**{key: None})
        assert ndfuse.configure() == before
    except BaseException as error:
        error.add_note(f"{key} = {text[:200]!r}")
        raise
    return "device" if key == "device" else "value", taken


def main(seed, strings, files):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        counts = Counter(try_file(rng, Path(folder)) for _ in range(files))
        counts.update(try_string(rng) for _ in range(strings))
    for kind in ("device", "value", "file"):
        print(f"{kind}: {counts[kind, True]} taken, {counts[kind, False]} refused")
        assert counts[kind, True] and counts[kind, False]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
