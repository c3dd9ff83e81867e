"""What `ndfuse.random` has in place of NumPy's generators and functions."""

from typing import Any

from ._generators import Generator, RandomState, default_rng, native_methods
from ._global import FUNCTIONS, SAMPLERS
from ._sources import DevicePhilox as DevicePhilox

# By name in `numpy.random`.
REPLACEMENTS: dict[str, Any] = {
    "Generator": Generator,
    "RandomState": RandomState,
    "default_rng": default_rng,
    **FUNCTIONS,
    **SAMPLERS,
}

# What can draw on the device.
NATIVE: tuple[str, ...] = (
    *(f"random.{name}" for name in SAMPLERS),
    *(f"random.{kind}.{name}" for kind in ("Generator", "RandomState") for name in native_methods(kind)),
)
