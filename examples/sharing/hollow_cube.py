"""Fills a hollow cube by slice assignment, and has a kernel of pyopencl's work on that same buffer.

python examples/sharing/hollow_cube.py [DEVICE]
"""

import sys
from typing import Any

import pyopencl

import ndfuse as np
from ndfuse import interop

SIDE, WALL = 128, 16
SOURCE = """
kernel void weigh_by_height(global float* cube) {
    size_t side = get_global_size(0), x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    cube[(z * side + y) * side + x] *= z;
}
"""


def hollow_cube(device: str) -> Any:
    cube = np.zeros((SIDE, SIDE, SIDE), np.float32, device=device)
    cube[:] = 1
    cube[WALL:-WALL, WALL:-WALL, WALL:-WALL] = 0
    return cube


def main(device: str = "opencl0:0") -> None:
    cube = hollow_cube(device)
    cells = cube.sum(dtype=np.float64)

    theirs = interop.to_pyopencl(cube)
    kernel = pyopencl.Program(theirs.context, SOURCE).build().weigh_by_height
    # This is ndfuse's own queue, so the kernel runs before the next sum with no wait here.
    kernel(theirs.queue, theirs.shape, None, theirs.data)

    print(f"cells in the walls: {cells:.0f}")
    print(f"their mean height: {cube.sum(dtype=np.float64) / cells}")


if __name__ == "__main__":
    main(*sys.argv[1:])
