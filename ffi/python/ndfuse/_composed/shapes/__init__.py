"""Functions that build, join, rearrange, contract and summarise arrays."""
