"""A conjugate family: a Gamma prior on the rate of Gamma observations whose shape is known."""

import math

import bnpl
from bnpl.families import Family, Likelihood, Role, Stage, dense
from bnpl.maths import join, lgamma, log, log_gamma_draw, rising


def statistics(x, shape):
    """Statistic 0 is always the count. These become statistics 1 and 2."""
    return dense(shape, x, constant=(shape - 1) * log(x) - lgamma(shape))


def log_marginal(stats, prior, memo):
    shape, rate = prior[0], prior[1]
    return shape * log(rate) + rising(shape, stats[1]) - (shape + stats[1]) * log(rate + stats[2])


def draw(stats, prior, rng, out):
    """Draw the rate, and write the log likelihood as coefficients of the statistics."""
    log_rate = log_gamma_draw(rng, prior[0] + stats[1]) - math.log(prior[1] + stats[2])
    out[0], out[1], out[2] = 0.0, log_rate, -math.exp(log_rate)


FAMILY = Family(
    name="Gamma rate",
    priors=((Stage("Gamma", "rate"),),),
    likelihoods=(Likelihood("Gamma", {"rate": Role("rate")}, statistics),),
    width=3,
    pack=lambda shape, rate, **_: join(shape, rate),
    log_marginal=log_marginal,
    draw=draw,
    update=lambda stats, shape, rate, **_: {"shape": shape + stats[:, 1], "rate": rate + stats[:, 2]},
)

bnpl.register_family(FAMILY)
