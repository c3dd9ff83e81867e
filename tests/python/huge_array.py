"""An array of more than 2**31 elements, against values that are known. It takes about 7 GB."""

import resource

import numpy

import ndfuse as np

EDGE, PERIOD = 2**31, 251
SIZE = (EDGE // PERIOD + 4000) * PERIOD
PLACES = numpy.array([0, EDGE - 1, EDGE, EDGE + 1, SIZE - 1])


def same(got, want):
    numpy.testing.assert_array_equal(numpy.asarray(got), want)


a = (np.arange(SIZE) % PERIOD).astype("u1")
values, total = PLACES % PERIOD, SIZE * (PERIOD - 1) // 2
same([a[place] for place in PLACES], values)
same(a[PLACES], values)
same(a[EDGE - 5000 : EDGE + 5000], numpy.arange(EDGE - 5000, EDGE + 5000) % PERIOD)
same(a[:: 2**20], numpy.arange(0, SIZE, 2**20) % PERIOD)
same((a * 3 + 1)[PLACES], (values * 3 + 1) % 256)
same(a[::-1].copy()[SIZE - 1 - PLACES], values)

same([a.sum(), a.max(), np.count_nonzero(a)], [total, PERIOD - 1, SIZE - SIZE // PERIOD])
same(a.reshape(-1, PERIOD).sum(axis=0), numpy.arange(PERIOD) * (SIZE // PERIOD))
same(a.reshape(-1, PERIOD).max(axis=1)[-3:], [PERIOD - 1] * 3)
sums = [(place // PERIOD * (PERIOD * (PERIOD - 1) // 2) + sum(range(place % PERIOD + 1))) % 256 for place in PLACES]
same(np.cumsum(a, dtype="u1")[PLACES], sums)

a[EDGE + 7] = 254
a[[SIZE - 2]] = 255
same([a.argmax(), a[::-1].argmax(), (a > PERIOD).argmax()], [SIZE - 2, 1, EDGE + 7])
same(np.flatnonzero(a > PERIOD), [EDGE + 7, SIZE - 2])
same(a[a > PERIOD], [254, 255])
a[a > PERIOD] = 0
a[1:] = a[:-1] + 1
same(a[PLACES[1:-1]], (PLACES[1:-1] - 1) % PERIOD + 1)
same([a[EDGE + 8], a[-1], numpy.asarray(a)[EDGE + 8]], [1, 1, 1])

peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(f"{SIZE:,} elements, {np.stats()['fallbacks']} fallbacks, {peak / 1e9:.1f} GB at the peak")
