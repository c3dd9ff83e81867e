"""Counting the work that a piece of a program does."""

import numpy

import ndfuse as np


class Counted:
    """How the statistics change in a `with` block, which ends by computing everything that has a name."""

    def __enter__(self):
        np.flush()
        self.before = np.stats()
        return self

    def __exit__(self, *_):
        np.flush()
        vars(self).update({name: n - self.before[name] for name, n in np.stats().items() if name != "device"})
        assert self.fallbacks == 0


def noise(*shape, seed=0):
    values = numpy.random.default_rng(seed).uniform(1, 2, shape)
    return np.array(values), values


def on_both(program, *shapes):
    """Counts a program's work, and checks its results."""
    ours, theirs = zip(*(noise(*shape, seed=seed) for seed, shape in enumerate(shapes)), strict=True)
    with Counted() as counted:
        results = program(np, *ours)
    for got, want in zip(results, program(numpy, *theirs), strict=True):
        numpy.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-11)
    return counted
