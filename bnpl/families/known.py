"""The family with nothing to integrate, for a known distribution that applies under a condition on labels.

Statistics: count, log likelihood.
"""

import numpy as np

from bnpl.distributions import Distribution
from bnpl.families.base import Family, Likelihood, dense
from bnpl.maths import Array


def likelihood(distribution: Distribution) -> Likelihood:
    log_density = distribution.log_density
    assert log_density
    sparse = distribution.support.whole and distribution.ranks == (0,)
    return Likelihood(distribution.name, {}, lambda x, **known: dense(log_density(x, **known)), sparse)


def log_marginal(stats: Array, prior: Array, memo: Array) -> Array:
    return stats[1]


def draw(stats: Array, prior: Array, rng: np.random.Generator, out: Array) -> None:
    out[0], out[1] = 0.0, 1.0


KNOWN = Family("known", (), (), 2, lambda **_: np.zeros((1, 1)), log_marginal, draw)
