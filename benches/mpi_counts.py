"""Counts what the busiest rank sends for each kind of operation: NDFUSE_DEVICE=mpi:cpu mpirun -n 4 python THIS."""

import ndfuse as np
from ndfuse._native import mpi_counts

SIDE = 1200
OPERATIONS = [
    "a * 2 + b",
    "a[2:] - a[:-2]",
    "a.sum()",
    "a.sum(axis=1)",
    "a.sum(axis=0)",
    "a.argmax()",
    "a.cumsum(axis=0)",
    "a + b.T",
    "a @ row",
    "row @ a",
    "a @ b",
    "a.take(picks)",
    "np.put(a, picks, b)",
    "np.random.default_rng().random(a.shape)",
]

names = {"np": np, "a": np.ones((SIDE, SIDE)), "b": np.ones((SIDE, SIDE)), "row": np.ones(SIDE)}
names["picks"] = np.arange(SIDE**2) * 7919 % SIDE**2
print(f"{len(mpi_counts())} ranks, {SIDE} by {SIDE} float64")
print(f"{'':40}  messages     bytes  collectives  their bytes")
for operation in OPERATIONS:
    np.flush()
    # A flush has collectives of its own, which the second one shows.
    first = mpi_counts()
    np.flush()
    second = mpi_counts()
    result = eval(operation, names)
    np.flush()
    ranks = list(zip(first, second, mpi_counts(), strict=True))
    most = {name: max(z[name] - 2 * y[name] + x[name] for x, y, z in ranks) for name in first[0]}
    print(f"{operation:40}{most['messages']:10}{most['bytes']:10}{most['collectives']:13}{most['collective_bytes']:13}")
