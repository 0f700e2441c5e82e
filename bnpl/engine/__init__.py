"""The Numba back end: the state of a chain, updated incrementally. Its code serves every model."""
