"""What a random loop nest leaves in its variables, in a form that can be compared."""

import numpy

# Each array's identity and memory are compared with those of this many earlier ones.
MOST_SEEN = 24


class Elements:
    """Those of an array. They are equal if they have the same bits, but for the signs and payloads of NaNs."""

    def __init__(self, dtype, bits):
        self.dtype, self.bits = dtype, bits

    def __eq__(self, other):
        return self.bits == other.bits or repr(self) == repr(other)

    __hash__ = None

    def __repr__(self):
        return repr(numpy.frombuffer(self.bits, self.dtype).tolist())


def described(variables, ignored):
    """Return the type and the bits of each value, and whether each array among them owns its memory.

    An array also has its layout, which earlier array it is, and where it starts in each one whose memory it is on.
    """
    seen, owners, nans = [], [], []

    def of_array(array):
        owners.append(array.base is None)
        face = array.__array_interface__
        start, shape = face["data"][0], array.shape
        axes = [axis for axis in zip(shape, array.strides, strict=True) if axis[0] > 1 and 0 not in shape]
        low, high = start, start + (0 if 0 in shape else array.itemsize)
        for extent, stride in axes:
            low, high = low + min(0, stride) * (extent - 1), high + max(0, stride) * (extent - 1)
        shared = [
            (at, other is array, low < high and start - origin)
            for at, (other, origin, lowest, highest) in enumerate(seen)
            if other is array or (lowest < high > low < highest > lowest)
        ]
        if len(seen) < MOST_SEEN:
            seen.append((array, start, low, high))
        return face["typestr"], shape, axes, shared, Elements(face["typestr"], array.tobytes())

    def of(value):
        kind = type(value)
        if kind is int:
            return value if value.bit_length() < 1000 else hash(value)
        if kind is list or kind is tuple:
            return kind.__name__, [of(item) for item in value]
        if kind is dict:
            return {key: of(value[key]) for key in sorted(value, key=str) if str(key)[0] != "_"}
        if kind.__name__ == "ndarray":
            return of_array(value)
        if isinstance(value, (float, numpy.floating)) and value != value:
            # `in` and `set` tell one NaN from another.
            nans.append(value)
            return repr(value), [nan is value for nan in nans].index(True)
        if isinstance(value, (float, complex, str, bool, numpy.generic)):
            return repr(value)
        if kind.__name__ == "Box":
            return of({name: "itself" if part is value else part for name, part in vars(value).items()})
        return value is None

    return of({name: variables[name] for name in variables.keys() - ignored}), owners


def first_difference(expected, got):
    if type(expected) is type(got) is dict:
        key = next(key for key in {**expected, **got} if expected.get(key, ...) != got.get(key, ...))
        return key, *first_difference(expected.get(key), got.get(key))
    if type(expected) is type(got) and type(got) in (list, tuple) and len(expected) == len(got):
        return first_difference(*next(pair for pair in zip(expected, got, strict=True) if pair[0] != pair[1]))
    return str(expected)[:300], str(got)[:300]
