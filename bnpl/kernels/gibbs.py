"""Collapsed Gibbs sampling (Neal 2000, algorithm 3)."""

import numpy as np

from bnpl.kernels.interface import Partition, redraw, tally


def gibbs(partition: Partition, rng: np.random.Generator) -> None:
    """Redraw each item's block from its full conditional."""
    one = partition.scratch[0, :1]
    for item in range(partition.items):
        one[0] = item
        tally(partition, redraw(partition, one, rng))
