"""Each example prints the same under `python -m ndfuse` as under NumPy."""

import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy
import pytest

EXAMPLES = [path for path in sorted(Path(__file__).resolve().parents[2].glob("examples/*.py")) if path.stem != "demo"]
NUMBER = re.compile(r"(-?\d+\.\d+)")


def run(folder, *arguments):
    """Return the words and the decimals that a program prints, and the pictures that it draws."""
    folder.mkdir()
    done = subprocess.run([sys.executable, *arguments, "--small"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    pieces = NUMBER.split(done.stdout)
    return pieces[::2], pieces[1::2], [scanlines(path.read_bytes()) for path in sorted(folder.glob("*.png"))]


def scanlines(png):
    return numpy.frombuffer(zlib.decompressobj().decompress(png.partition(b"IDAT")[2]), numpy.uint8).astype(int)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_output_is_numpys(example, tmp_path):
    words, decimals, pictures = run(tmp_path / "numpy", example)
    our_words, our_decimals, our_pictures = run(tmp_path / "ndfuse", "-m", "ndfuse", example)
    assert decimals and our_words == words
    # A sum in another order may round the last printed digit, or a shade, the other way.
    for ours, theirs in zip(our_decimals, decimals, strict=True):
        assert abs(int(ours.replace(".", "")) - int(theirs.replace(".", ""))) <= 1, f"{ours}, not {theirs}"
    assert len(pictures) == (example.stem == "shear_flow")
    for ours, theirs in zip(our_pictures, pictures, strict=True):
        assert abs(ours - theirs).max() <= 1
