"""Every change that ndfuse's Python code makes to Python, NumPy or a library. `docs/compatibility.md` lists them."""


def install() -> None:
    """Make those that `import ndfuse` makes."""
    from . import array_class, blas, entry_points, forking, logs, pickles, thread_limits, warning_filters

    blas.shorten_polling()
    blas.lend_routines()
    for change in (array_class, pickles, forking, warning_filters, entry_points, thread_limits, logs):
        change.install()
