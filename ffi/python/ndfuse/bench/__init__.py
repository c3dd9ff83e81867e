"""The benchmark command, `python -m ndfuse.bench`. It has nothing to import."""
