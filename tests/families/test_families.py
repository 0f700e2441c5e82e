"""One suite for every family: the running density, the JAX density and the chain rule agree on random data."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnpl
from bnpl.families import families

SCALE = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]])

SUITE = {
    "Beta": (
        "data x[N]\nparam a = 1\nz ~ CRP(N, 1)\np[k] ~ Beta(a, 2) for k in z\n"
        "x[i] ~ Binomial(90000, p[z[i]]) for i in N",
        lambda rng: rng.binomial(90000, 0.4, 6),
        lambda x, a: oracle.binomial([(each, 90000) for each in x], a, 2),
    ),
    "Gamma": (
        "data x[N]\nparam a = 1\nz ~ CRP(N, 1)\nr[k] ~ Gamma(a, 2) for k in z\nx[i] ~ Poisson(3 * r[z[i]]) for i in N",
        lambda rng: rng.poisson(2, 6),
        lambda x, a: oracle.poisson([(each, 3) for each in x], a, 2),
    ),
    "Dirichlet": (
        "data x[N]\nparam a = 1\nz ~ CRP(N, 1)\np[k] ~ Dirichlet(a, 4) for k in z\n"
        "x[i] ~ Categorical(p[z[i]]) for i in N",
        lambda rng: rng.integers(4, size=6),
        lambda x, a: oracle.urn(x, [a] * 4),
    ),
    "Normal": (
        "data x[N]\nparam a = 1\nz ~ CRP(N, 1)\nm[k] ~ Normal(1, var = a) for k in z\n"
        "x[i] ~ Normal(m[z[i]], 2) for i in N",
        lambda rng: rng.normal(size=6),
        lambda x, a: oracle.normal([(each, 4) for each in x], 1, a),
    ),
    "Normal-inverse-Gamma": (
        "data x[N]\nparam a = 1\nG ~ DP(1, NormalInvGamma(1, a, 2, 3))\nm[i], v[i] ~ G for i in N\n"
        "x[i] ~ Normal(m[i], var = v[i]) for i in N",
        lambda rng: rng.normal(size=6),
        lambda x, a: oracle.normal_inverse_gamma([(each, 1) for each in x], 1, a, 2, 3),
    ),
    "Normal-inverse-Wishart": (
        f"data x[N, D]\nparam a = 1\nz ~ CRP(N, 1)\nS[k] ~ InvWishart(5, {SCALE.tolist()}) for k in z\n"
        "m[k] ~ MvNormal(1, S[k] / a) for k in z\nx[i] ~ MvNormal(m[z[i]], S[z[i]]) for i in N",
        lambda rng: rng.normal(size=(6, 3)),
        lambda x, a: oracle.normal_inverse_wishart(x, np.ones(3), a, 5, SCALE),
    ),
}


def test_the_suite_covers_every_family():
    assert {family.name for family in families() if family.log_marginal.__module__.startswith("bnpl.")} == set(SUITE)


@pytest.mark.parametrize("name", SUITE)
@settings(derandomize=True, deadline=None, max_examples=4, database=None)
@given(st.integers(0, 1000), st.sampled_from([0.01, 1.0, 40.0]))
def test_marginals_follow_the_chain_rule(name, seed, a):
    text, simulate, marginal = SUITE[name]
    x = simulate(np.random.default_rng(seed))
    run = bnpl.compile(text).bind({"x": x}, {"a": a}).sample(chains=1, warmup=3, draws=10, seed=seed, progress=False)
    for labels, running in zip(run[next(iter(run))][0], run["lp"][0]):
        expected = oracle.crp(labels, 1) + oracle.by_cell(zip(labels, x), lambda _, own: marginal(own, a))
        assert running == pytest.approx(expected, abs=1e-6)
