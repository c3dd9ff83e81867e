"""The parts of `ndfuse.ndarray` that need no speed."""

import importlib
import types
import weakref
from typing import Any

import numpy

from ._flags import Flags
from ._flat import Flat
from ._native import (
    arrow_capsules,
    become_like,
    dlpack_device,
    export,
    export_for_good,
    fallback_function,
    fallback_method,
    functions,
    is_shared_on_device,
    ndarray,
    set_writable,
    to_device,
)

ARRAY_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
# Methods that do no arithmetic, and so are not counted as fallbacks.
_CONVERSIONS = """
    __array_wrap__ __complex__ __format__ __repr__ __str__ dump dumps item tobytes tofile tolist view
"""


class _Members:
    """What is copied into the class."""

    flags = property(Flags)
    data = property(memoryview)

    @property
    def flat(self) -> Any:
        """The elements in C order, as one axis that can be indexed and iterated over."""
        return Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        export(self).flat = values  # type: ignore[misc]  # NumPy's stubs lack the setter

    @property
    def ctypes(self) -> Any:
        return export_for_good(self).ctypes

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return export_for_good(self).__array_interface__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.array(export(self), dtype=dtype, copy=copy)

    def __array_namespace__(self, *, api_version: Any = None) -> types.ModuleType:
        if api_version not in (None, *ARRAY_API_VERSIONS):
            raise ValueError(f'Version "{api_version}" of the Array API Standard is not supported.')
        return importlib.import_module("ndfuse.array_api")

    def __dlpack_device__(self) -> Any:
        """Return DLPack's type and number for the device on which the array's memory can be lent."""
        return dlpack_device(self)

    def __dlpack__(
        self, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        """Return a DLPack capsule on the array's memory: where `__dlpack_device__` says, or on `dl_device`."""
        from ._sharing.dlpack import to_capsule

        return to_capsule(self, stream, max_version, dl_device, copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The array's memory on a CUDA device, which from now on is shared. Other arrays lack this attribute."""
        from ._sharing.cuda import describe

        return describe(self)

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[Any, Any]:
        """Return capsules of an Arrow schema and array on the host's copy. Any cast is left to the consumer."""
        return arrow_capsules(self)

    def __arrow_array__(self, type: Any = None) -> Any:
        """Return pyarrow's array. Without this, `pyarrow.array` would ignore a mask and fail to cast."""
        pyarrow = importlib.import_module("pyarrow")
        column = pyarrow.array(types.SimpleNamespace(__arrow_c_array__=self.__arrow_c_array__))
        return column if type is None else column.cast(type)

    def share(self) -> Any:
        """Return a handle that can be pickled, with which `ndfuse.open_shared` maps this memory in another process."""
        from ._sharing.processes import share

        return share(self)

    def __class_getitem__(cls, parameters: Any) -> types.GenericAlias:
        return types.GenericAlias(cls, parameters)

    def __sizeof__(self: Any) -> int:
        header = numpy.empty((0,) * self.ndim).__sizeof__() - (0 if self.ndim else numpy.empty(()).nbytes)
        return int(header + (self.nbytes if self.base is None else 0))

    def __array_finalize__(self, model: Any, /) -> None:
        """There is nothing to take from the model."""

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        return self.__copy__()

    def to_device(self, device: str, /, *, stream: None = None) -> Any:
        """Return the array if it is on the device that the string names, and otherwise a copy there."""
        if stream is not None:
            raise ValueError("The stream argument in to_device() is not supported")
        return to_device(self, device)

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        """Set whether the array can be written. It is always aligned, and never a copy to be written back."""
        if uic:
            raise ValueError("cannot set WRITEBACKIFCOPY flag to True")
        if write is not None:
            set_writable(self, bool(write))


def resize(array: Any, new_shape: tuple[Any, ...], is_referenced: bool) -> None:
    """Change an array's shape and size in place. The method calls this, once it has looked for references."""
    if not array.flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    # NumPy reads the new shape, on an array whose elements take no memory.
    model = numpy.empty(array.shape, [])
    model.resize(*new_shape, refcheck=False)
    order = "F" if array.flags.fnc else "C"
    if model.size == array.size:
        return become_like(array, array.reshape(model.shape, order=order))
    if array.base is not None:
        raise ValueError("cannot resize this array: it does not own its data")
    if is_shared_on_device(array):
        raise ValueError("cannot resize an array whose memory is shared on its device")
    if is_referenced or weakref.getweakrefcount(array):
        raise ValueError(
            "cannot resize an array that references or is referenced by another object, such as a view. "
            "np.resize makes a copy, and refcheck=False leaves any views on the old elements"
        )
    resized = functions[numpy.zeros](model.shape, array.dtype, order, device=array.device)
    kept = min(array.size, resized.size)
    resized.ravel(order)[:kept] = array.ravel(order)[:kept]
    writeable = array.flags.writeable
    become_like(array, resized)
    set_writable(array, writeable)


def complete_class() -> None:
    ndarray.__doc__ = numpy.ndarray.__doc__
    ndarray.__array_priority__ = 0.0
    ndarray.__new__ = fallback_function(numpy.ndarray.__new__, "converts")
    ndarray.__contains__ = fallback_method(numpy.ndarray.__contains__, "computes")
    for name, member in vars(_Members).items():
        if isinstance(member, (types.FunctionType, property, classmethod)):
            setattr(ndarray, name, member)
    for name in _CONVERSIONS.split():
        setattr(ndarray, name, fallback_method(getattr(numpy.ndarray, name), "converts"))
    for name, member in vars(numpy.ndarray).items():
        if callable(member) and not name.startswith("_") and not hasattr(ndarray, name):
            setattr(ndarray, name, fallback_method(member, "computes"))
