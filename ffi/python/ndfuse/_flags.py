"""`array.flags`, which describes an array without computing it."""

from typing import Any

from ._native import layout_flags, set_writable

_PRINTED = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")
_ABBREVIATIONS = dict(zip("CFOWAX", _PRINTED, strict=True)) | {"B": "BEHAVED", "CA": "CARRAY", "FA": "FARRAY"}
# NumPy's bit for each printed flag.
_BITS = (0x1, 0x2, 0x4, 0x400, 0x100, 0x2000)


class Flags:
    __slots__ = ("_array",)

    aligned = True
    writebackifcopy = False

    def __init__(self, array: Any) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return layout_flags(self._array)[0]

    @property
    def f_contiguous(self) -> bool:
        return layout_flags(self._array)[1]

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return layout_flags(self._array)[2]

    @writeable.setter
    def writeable(self, writeable: bool) -> None:
        set_writable(self._array, bool(writeable))

    contiguous = c_contiguous
    fortran = f_contiguous
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: not self.c_contiguous)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)

    @property
    def num(self) -> int:
        return sum(bit for name, bit in zip(_PRINTED, _BITS, strict=True) if self[name])

    def _attribute(self, key: str) -> str:
        name = _ABBREVIATIONS.get(key, key)
        if not (isinstance(name, str) and name.isupper() and hasattr(self, name.lower())):
            raise KeyError("Unknown flag")
        return name.lower()

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, self._attribute(key)))

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, self._attribute(key), value)

    def __eq__(self, other: object) -> bool:
        return self.num == getattr(other, "num", None)

    def __repr__(self) -> str:
        return "".join(f"  {name} : {self[name]}\n" for name in _PRINTED)
