"""DLPack's versioned tensor, laid out by ctypes so that it shares no fault with ndfuse's."""

import ctypes

NAME = b"dltensor_versioned"
Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


def _function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def tensor_in(capsule):
    pointer = _function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(capsule, NAME)
    return Tensor.from_address(pointer)


class Producer:
    """Offers one tensor, by default of float64 on the host, and notes what it is asked."""

    def __init__(self, data, shape, strides=None, **fields):
        self.deletions, self.request = 0, None
        fields = {"version": (1, 1), "device": (1, 0), "code": 2, "bits": 64, "lanes": 1, **fields}
        lists = {"shape": shape, "strides": strides}
        fields |= {name: (ctypes.c_int64 * len(values))(*values) for name, values in lists.items() if values}
        self.tensor = Tensor(data=data, ndim=len(shape), deleter=Deleter(self._delete), **fields)

    def _delete(self, _):
        self.deletions += 1

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, **request):
        self.request = request
        make = _function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return make(ctypes.addressof(self.tensor), NAME, None)


class Consumable:
    """Hides an array's type, so that `from_dlpack` goes through a capsule."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
