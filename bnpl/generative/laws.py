"""Distributions whose arguments have values: their draws, means and densities. The first axis runs over points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpl.binding.evaluate import Grid, evaluate
from bnpl.compiler.plan import refusal
from bnpl.distributions import DISTRIBUTIONS, arguments
from bnpl.families.dirichlet import pack
from bnpl.maths import LOG_2PI, Array, exp, join, lgamma, log, xlogy
from bnpl.syntax.tree import Call

Rng = np.random.Generator
_TINY, _HUGE = 1e-300, 1e300


def _log_gamma(rng: Rng, shape: Array) -> Array:
    """With a small shape the draw itself would underflow."""
    return log(rng.standard_gamma(shape + 1)) + log(1 - rng.random(shape.shape)) / shape


def _gamma(rng: Rng, shape: Array, rate: Array) -> Array:
    return (exp(_log_gamma(rng, shape)) / rate).clip(_TINY, _HUGE)


def dirichlet(rng: Rng, weights: Array) -> Array:
    """A weight of zero gives a share of zero."""
    logs = np.where(weights > 0, _log_gamma(rng, np.where(weights > 0, weights, 1.0)), -np.inf)
    shares = exp(logs - logs.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def categorical(rng: Rng, p: Array) -> Array:
    """Along the last axis, which need not sum to 1."""
    totals = p.cumsum(axis=-1)
    return (totals <= rng.random((*p.shape[:-1], 1)) * totals[..., -1:]).sum(axis=-1).clip(max=p.shape[-1] - 1)


def _root(matrix: Array) -> Array:
    # Unlike Cholesky's, this factor exists for a draw that rounding has left singular.
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values.clip(min=0))[:, None]


def _inverse_wishart(rng: Rng, df: Array, scale: Array) -> Array:
    """By Bartlett's construction."""
    steps = np.arange(scale.shape[-1])
    factor = np.tril(rng.standard_normal(scale.shape), -1)
    factor[:, steps, steps] = np.sqrt(rng.chisquare(df[:, None] - steps).clip(1e-30))
    half = np.linalg.solve(factor, _root(scale).swapaxes(1, 2))
    return half.swapaxes(1, 2) @ half


def _poisson(rng: Rng, rate: Array) -> Array:
    return np.where(rate < 1e18, rng.poisson(np.minimum(rate, 1e18)), rate)


_DRAWS: Mapping[str, Callable[..., Array]] = {
    "Bernoulli": lambda rng, p: rng.random(p.shape) < p,
    "Binomial": lambda rng, n, p: rng.binomial(n.astype(np.int64), p),
    "Poisson": _poisson,
    "NegativeBinomial": lambda rng, mean, shape: _poisson(rng, _gamma(rng, shape, shape / mean)),
    "Categorical": categorical,
    "Multinomial": lambda rng, n, p: rng.multinomial(n.astype(np.int64), p / p.sum(axis=1, keepdims=True)),
    "Normal": lambda rng, mean, var: rng.normal(mean, var**0.5),
    "StudentT": lambda rng, df, mean, scale: mean + scale * rng.standard_t(df),
    "Laplace": lambda rng, mean, scale: rng.laplace(mean, scale),
    "Beta": lambda rng, a, b: dirichlet(rng, join(a, b))[:, 0].clip(_TINY, 1 - 2**-53),
    "Gamma": _gamma,
    "InvGamma": lambda rng, shape, scale: 1 / _gamma(rng, shape, scale),
    "Exponential": lambda rng, rate: rng.exponential(1 / rate),
    "Weibull": lambda rng, shape, scale: scale * rng.weibull(shape),
    "LogNormal": lambda rng, mean, sd: rng.lognormal(mean, sd),
    "HalfNormal": lambda rng, sd: abs(rng.normal(0, sd)),
    "Uniform": lambda rng, low, high: rng.uniform(low, high),
    "Dirichlet": lambda rng, **given: dirichlet(rng, pack(**given)[:, 1:]),
    "MvNormal": lambda rng, mean, cov: join(mean) + (_root(cov) * rng.standard_normal(cov[:, :1].shape)).sum(axis=2),
    "InvWishart": _inverse_wishart,
    "Hurdle": lambda rng, p, D: (rng.random(p.shape) < p) * (D.draw(rng) + D.whole),
}

_MEANS: Mapping[str, Callable[..., Array]] = {
    **dict.fromkeys(("NegativeBinomial", "Normal", "StudentT", "Laplace"), lambda mean, **_: mean),
    "Bernoulli": lambda p: p,
    "Binomial": lambda n, p: n * p,
    "Poisson": lambda rate: rate,
    "Categorical": lambda p: p @ np.arange(p.shape[1]),
    "Beta": lambda a, b: a / (a + b),
    "Gamma": lambda shape, rate: shape / rate,
    "InvGamma": lambda shape, scale: np.where(shape > 1, scale / (shape - 1), np.inf),
    "Exponential": lambda rate: 1 / rate,
    "Weibull": lambda shape, scale: scale * exp(lgamma(1 + 1 / shape)),
    "LogNormal": lambda mean, sd: exp(mean + sd**2 / 2),
    "HalfNormal": lambda sd: sd * (2 / np.pi) ** 0.5,
    "Uniform": lambda low, high: (low + high) / 2,
    "Hurdle": lambda p, D: p * (D.mean() + D.whole),
}


def _hurdle(x: Array, p: Array, D: "Law") -> Array:
    return np.where(x == 0, log(1 - p), log(p) + D.log_density(x - D.whole))


def _known_part(x: Array, mean: Array, cov: Array) -> tuple[Array, Array]:
    """The deviations and their covariance, in which a missing entry is zero, of variance 1 and independent."""
    known = ~np.isnan(x)
    return np.where(known, x - join(mean), 0.0), np.where(known[:, None] & known[:, :, None], cov, np.eye(x.shape[1]))


def _mv_normal(x: Array, mean: Array, cov: Array) -> Array:
    gap, own = _known_part(x, mean, cov)
    distance = (gap * np.linalg.solve(own, gap[..., None])[..., 0]).sum(axis=1)
    return -0.5 * ((~np.isnan(x)).sum(axis=1) * LOG_2PI + np.linalg.slogdet(own)[1] + distance)


def _multinomial(x: Array, n: Array, p: Array) -> Array:
    """The missing categories count as one."""
    counts = join(np.nan_to_num(x), n - np.nansum(x, axis=1))
    terms = xlogy(counts, join(np.where(np.isnan(x), 0.0, p), (p * np.isnan(x)).sum(axis=1))) - lgamma(counts + 1)
    return lgamma(n + 1) + terms.sum(axis=1)


_DENSITIES: Mapping[str, Callable[..., Array]] = {
    "Hurdle": _hurdle,
    "MvNormal": _mv_normal,
    "Multinomial": _multinomial,
}


@dataclass(frozen=True)
class Law:
    name: str
    given: Mapping[str, Any]  # each with a row for every point

    @property
    def whole(self) -> bool:
        return self.given["D"].whole if self.name == "Hurdle" else DISTRIBUTIONS[self.name].support.whole

    def draw(self, rng: Rng) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(_DRAWS[self.name](rng, **self.given), float)

    def mean(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _MEANS[self.name](**self.given)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Of a vector with gaps, that of the rest."""
        distribution = DISTRIBUTIONS[self.name]
        formula = _DENSITIES.get(self.name, distribution.log_density)
        assert formula
        with np.errstate(all="ignore"):
            found = formula(x, **self.given)
            possible = (distribution.support.contains(x) | np.isnan(x)).reshape(len(x), -1).all(axis=1)
        return np.where(possible & ~np.isnan(found), found, -np.inf)

    def of_entry(self, rows: np.ndarray, column: np.ndarray) -> "Law":
        """The law of one entry of each vector. A missing one is conditioned on the row's other values."""
        point = np.arange(len(column))
        rows = np.where(np.isnan(rows[point, column])[:, None], rows, np.nan)
        if self.name == "Multinomial":
            n, p = self.given["n"], self.given["p"]
            share = p[point, column] / (p * np.isnan(rows)).sum(axis=1).clip(_TINY)
            return Law("Binomial", {"n": n - np.nansum(rows, axis=1), "p": share.clip(0, 1)})
        mean, cov = np.broadcast_to(join(self.given["mean"]), rows.shape), self.given["cov"]
        centre, var = mean[point, column], cov[point, column, column]
        if len(partly := np.flatnonzero(~np.isnan(rows).all(axis=1))):
            gap, own = _known_part(rows[partly], mean[partly], cov[partly])
            cross = cov[partly, column[partly]] * ~np.isnan(rows[partly])
            slopes = np.linalg.solve(own, cross[..., None])[..., 0]
            centre[partly] += (slopes * gap).sum(axis=1)
            var[partly] = (var[partly] - (slopes * cross).sum(axis=1)).clip(_TINY)
        return Law("Normal", {"mean": centre, "var": var})


def law_at(call: Call, points: Grid) -> Law:
    if call.name not in _DRAWS:
        raise refusal(call.name_span, f"a draw from {call.name}", "bnpl has no sampler for it")
    given: dict[str, Any] = {}
    for key, value in arguments(call).items():
        nested = isinstance(value, Call) and value.name in DISTRIBUTIONS
        given[key] = (
            law_at(value, points) if isinstance(value, Call) and nested else points.spread(evaluate(value, points))
        )
    return Law(call.name, given)
