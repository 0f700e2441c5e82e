"""Trees in the Numba back end: their shape, their prior, and the statistics of their forks."""
