"""Two shear layers roll up into vortices: the incompressible Navier-Stokes equations on a periodic square.

The vorticity is advected by third-order upwind differences, and the stream function comes from a Fourier transform.
It draws the final vorticity as a PNG file.
"""

import argparse
import struct
import zlib

import numpy as np

VISCOSITY = 1e-4


def velocity(vorticity: np.ndarray, inverse_laplacian: np.ndarray, h: float) -> tuple[np.ndarray, np.ndarray]:
    stream = np.fft.irfft2(np.fft.rfft2(vorticity) * inverse_laplacian, vorticity.shape)
    u = (np.roll(stream, -1, axis=0) - np.roll(stream, 1, axis=0)) / (2 * h)
    v = (np.roll(stream, 1, axis=1) - np.roll(stream, -1, axis=1)) / (2 * h)
    return u, v


def rate_of_change(vorticity: np.ndarray, inverse_laplacian: np.ndarray, h: float) -> np.ndarray:
    u, v = velocity(vorticity, inverse_laplacian, h)
    rate = np.zeros_like(vorticity)
    for axis, speed in ((1, u), (0, v)):
        back2, back, ahead, ahead2 = (np.roll(vorticity, shift, axis) for shift in (2, 1, -1, -2))
        slope = (8 * (ahead - back) - (ahead2 - back2)) / (12 * h)
        wiggle = (ahead2 + back2 - 4 * (ahead + back) + 6 * vorticity) / (12 * h)
        rate += VISCOSITY * (ahead + back - 2 * vorticity) / h**2 - speed * slope - np.abs(speed) * wiggle
    return rate


def write_png(path: str, field: np.ndarray) -> None:
    """Draw negative values in blue and positive ones in red."""
    level = np.flipud(field / np.abs(field).max())[..., None]
    ink = np.where(level > 0, np.array([77, 231, 212]), np.array([222, 153, 83]))
    pixels = np.round(255 - np.abs(level) ** 0.7 * ink).astype(np.uint8).repeat(3, axis=0).repeat(3, axis=1)
    height, width, _ = pixels.shape
    scanlines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0))).tobytes()
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    with open(path, "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(scanlines), b"IEND"):
            file.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    parser.add_argument("--picture", default="shear_flow.png", help="the file to draw in")
    options = parser.parse_args()
    n, duration = (72, 0.2) if options.small else (128, 1.1)

    h = 1 / n
    x, y = np.meshgrid(np.linspace(0, 1, n, endpoint=False), np.linspace(0, 1, n, endpoint=False))
    vorticity = 30 / np.cosh(30 * (y - 0.75)) ** 2 - 30 / np.cosh(30 * (y - 0.25)) ** 2
    vorticity += 0.1 * np.pi * np.cos(2 * np.pi * x)
    wavenumbers = (2 * np.pi) ** 2 * (np.fft.fftfreq(n, h)[:, None] ** 2 + np.fft.rfftfreq(n, h) ** 2)
    wavenumbers[0, 0] = np.inf
    inverse_laplacian = 1 / wavenumbers

    steps = round(2.5 * n * duration)
    dt = duration / steps
    for step in range(1, steps + 1):
        halfway = vorticity + 0.5 * dt * rate_of_change(vorticity, inverse_laplacian, h)
        vorticity = vorticity + dt * rate_of_change(halfway, inverse_laplacian, h)
        if step % (steps // 4) == 0:
            u, v = velocity(vorticity, inverse_laplacian, h)
            energy, enstrophy = np.mean(u**2 + v**2) / 2, np.mean(vorticity**2) / 2
            print(f"t = {step * dt:.3f}: energy {energy:.6f}, enstrophy {enstrophy:.4f}")
    write_png(options.picture, vorticity)


if __name__ == "__main__":
    main()
