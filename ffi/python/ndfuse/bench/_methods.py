"""Programs whose time goes to one algorithm that does not fuse, for which other engines have tuned libraries."""

from ._programs import Array, Fuse, Module, program
from ._science import PROGRAMS as PROGRAMS


@program((4_000_000,), pure=True)
def sort(np: Module, fuse: Fuse, values: Array) -> list[Array]:
    return [np.sort(values)]


@program((2048, 2048), pure=True)
def fourier_filter(np: Module, fuse: Fuse, image: Array) -> list[Array]:
    damping = np.exp(-40 * np.fft.fftfreq(len(image)) ** 2)
    return [np.fft.ifft2(np.fft.fft2(image) * damping * damping[:, None]).real]


@program((1500, 1500), (1500, 8), pure=True)
def linear_system(np: Module, fuse: Fuse, matrix: Array, sides: Array) -> list[Array]:
    return [np.linalg.solve(matrix - 1 + 40 * np.eye(len(matrix)), sides)]


@program((8_000_000,), (8_000_000,))
def deposit(np: Module, fuse: Fuse, place: Array, charge: Array) -> list[Array]:
    cells = np.zeros(100_000)
    np.add.at(cells, ((place - 0.5) * 99_999).astype(np.int64), charge)
    return [cells]
