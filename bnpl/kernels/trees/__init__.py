"""Kernels for trees. A user's own kernel imports what it needs from here.

A kernel is a function `kernel(tree, rng)` that leaves the posterior invariant.
"""

from bnpl.kernels.trees.interface import *  # noqa: F403
from bnpl.kernels.trees.interface import __all__ as __all__
