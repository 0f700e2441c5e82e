"""Collapsed Gibbs sampling (Neal 2000, algorithm 3)."""

import numpy as np

from bnpl.kernels.interface import Partition, random_below, redraw, tally

_SOME = 1000


def gibbs(partition: Partition, rng: np.random.Generator) -> None:
    """Redraw each item's block from its full conditional."""
    one = partition.scratch[0, :1]
    for item in range(partition.items):
        one[0] = item
        tally(partition, redraw(partition, one, rng))


def random_gibbs(partition: Partition, rng: np.random.Generator) -> None:
    """The same for a thousand random items, where a whole sweep would be too much at once."""
    one = partition.scratch[0, :1]
    for _ in range(min(partition.items, _SOME)):
        one[0] = random_below(partition.items, rng)
        tally(partition, redraw(partition, one, rng))
