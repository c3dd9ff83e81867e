"""Functions that select, count and scatter."""
