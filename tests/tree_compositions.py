"""Small models with trees, block weights or change points, each with its log density written out independently."""

from functools import cache
from itertools import combinations, product

import numpy as np
import oracle
from compositions import ARCS, ARROWS, COUNTS, PAIRS, WEIGHTS, A, Case, X
from oracle import by_cell, crp, fork, fragmentation

import bnpl

nan = np.nan
SNAPSHOTS = np.array([[[0, 1, 0], [1, 0, 1], [0, 1, 0]], [[0, 1, nan], [1, 0, nan], [nan, nan, 0]]])
MESSAGES = np.array([[[0, 2], [0, 0]], [[0, 1], [3, 0]], [[0, nan], [0, 0]]])
SERIES = np.array([[0.1, -0.3, 1.9, 2.2], [1.0, nan, 0.8, -1.0]])
VISITS = np.array([[2, 0, 1], [4, 1, 0], [0, 0, 1], [1, 3, 0]])
LINKS = """
eta[f] ~ Beta(1, 1) for f in forks(t)
A[i, j] ~ Bernoulli(eta[fork(t, i, j)]) for i < j in N
"""
BLOCK_LINKS = LINKS.replace("i, j)", "z[i], z[j])")
CORRECTED = """
w ~ BlockWeights(z, 0.7)
A[i, j] ~ Poisson(w[i] * w[j] * RATE(z[i], z[j])) for i < j in N
A[i, i] ~ Poisson(w[i] ^ 2 * RATE(z[i], z[i]) / 2) for i in N
"""


@cache
def posterior_of(name):
    return bnpl.compile(CASES[name].text).bind(CASES[name].data)


def links(t, z=range(5), pairs=PAIRS):
    return by_cell(((fork(t, z[i], z[j]), A[i, j]) for i, j in pairs), lambda _, x: oracle.bernoulli(x))


def corrected(counts, z, cell):
    """Chain rule for the rates with all weights at 1, times the weights' share."""
    entries = [(i, j) for i in range(len(z)) for j in range(i, len(z))]
    plain = by_cell(
        ((cell(z[i], z[j]), (counts[i, j], 0.5 if i == j else 1)) for i, j in entries),
        lambda _, x: oracle.poisson(x, 0.5, 1),
    )
    return plain + oracle.block_weights(z, counts.sum(axis=1) + counts.diagonal(), 0.7)


CASES = {
    "hierarchy": Case(
        "data A[N, N]\nt ~ Fragmentation(N, 0.5, 0.5)" + LINKS,
        {"A": A},
        lambda t: fragmentation(t, 0.5, 0.5) + links(t),
    ),
    "binary": Case(
        "data A[N, N]\nt ~ Fragmentation(N, -0.6, 0.3)" + LINKS,
        {"A": A},
        lambda t: fragmentation(t, -0.6, 0.3) + links(t),
    ),
    "tree_of_weights": Case(
        """data A[N, N]
t ~ Fragmentation(N, 2, 0)
p[f] ~ Beta(1, 2) for f in forks(t)
m[f], v[f] ~ NormalInvGamma(0, 0.5, 2, 1) for f in forks(t)
A[i, j] ~ Hurdle(p[fork(t, i, j)], Normal(m[fork(t, j, i)], var = v[fork(t, j, i)])) for i < j in N""",
        {"A": WEIGHTS},
        lambda t: (
            fragmentation(t, 2, 0)
            + by_cell(
                ((fork(t, i, j), abs(np.sign(WEIGHTS[i, j]))) for i, j in PAIRS), lambda _, x: oracle.bernoulli(x, 1, 2)
            )
            + by_cell(
                ((fork(t, i, j), (WEIGHTS[i, j], 1)) for i, j in PAIRS if WEIGHTS[i, j]),
                lambda _, x: oracle.normal_inverse_gamma(x, 0, 0.5, 2, 1),
            )
        ),
    ),
    "tree_of_categories": Case(
        """data A[N, N] in L
t ~ Fragmentation(N, -0.3, 0.3)
p[f] ~ Dirichlet(0.5, L) for f in forks(t)
A[i, j] ~ Categorical(p[fork(t, i, j)]) for i, j in N""",
        {"A": COUNTS},
        lambda t: (
            fragmentation(t, -0.3, 0.3)
            + by_cell(((fork(t, *at), x) for at, x in np.ndenumerate(COUNTS)), lambda _, x: oracle.urn(x, [0.5] * 5))
        ),
    ),
    "blocks_in_a_tree": Case(
        "data A[N, N]\nz ~ CRP(N, 1, 0.3)\nt ~ Fragmentation(z, 0.5, 0.5)" + BLOCK_LINKS,
        {"A": A},
        lambda z, t: crp(z, 1, 0.3) + fragmentation(t, 0.5, 0.5) + links(t, z),
    ),
    "blocks_in_a_binary_tree_with_attributes": Case(
        """data A[N, N]
data x[N]
z ~ CRP(N, 2)
t ~ Fragmentation(z, -1, 0.5)
inside ~ Beta(2, 1)
eta[f] ~ Beta(1, 1) for f in forks(t)
A[i, j] ~ Bernoulli(inside if z[i] == z[j] else eta[fork(t, z[i], z[j])]) for i != j in N
mu[k] ~ Normal(0, 1) for k in z
x[i] ~ Normal(mu[z[i]], 1) for i in N""",
        {"A": ARROWS, "x": X},
        lambda z, t: (
            crp(z, 2)
            + fragmentation(t, -1, 0.5)
            + by_cell(
                ((z[i] != z[j] and fork(t, z[i], z[j]), ARROWS[i, j]) for i, j in ARCS),
                lambda cell, x: oracle.bernoulli(x, 1 if cell else 2, 1),
            )
            + by_cell(zip(z, zip(X, np.ones(5))), lambda _, x: oracle.normal(x, 0, 1))
        ),
    ),
    "degree_corrected": Case(
        "data A[N, N]\nz ~ CRP(N, 1)\nr[k, l] ~ Gamma(0.5, 1) for k <= l in z"
        + CORRECTED.replace("RATE(z[i], z[j])", "r[z[i], z[j]]").replace("RATE(z[i], z[i])", "r[z[i], z[i]]"),
        {"A": COUNTS},
        lambda z: crp(z, 1) + corrected(COUNTS, z, lambda *pair: frozenset(pair)),
    ),
    "degree_corrected_tree": Case(
        "data A[N, N]\nz ~ CRP(N, 1)\nt ~ Fragmentation(z, 1, 0.2)\nr[f] ~ Gamma(0.5, 1) for f in forks(t)"
        + CORRECTED.replace("RATE(", "r[fork(t, ").replace("z[j])", "z[j])]").replace("z[i])", "z[i])]"),
        {"A": COUNTS[:4, :4]},
        lambda z, t: crp(z, 1) + fragmentation(t, 1, 0.2) + corrected(COUNTS[:4, :4], z, lambda k, m: fork(t, k, m)),
    ),
    "weights_of_rows_and_columns": Case(
        """data A[N, M]
u ~ CRP(N, 1)
v ~ CRP(M, 1)
a ~ BlockWeights(u, 0.5)
b ~ BlockWeights(v, 2)
r[k, l] ~ Gamma(2, 1) for k in u, l in v
A[i, j] ~ Poisson(3 * b[j] * r[u[i], v[j]] * a[i]) for i in N, j in M""",
        {"A": VISITS},
        lambda u, v: (
            crp(u, 1)
            + crp(v, 1)
            + by_cell(
                (((u[i], v[j]), (x, 3)) for (i, j), x in np.ndenumerate(VISITS)), lambda _, x: oracle.poisson(x, 2, 1)
            )
            + oracle.block_weights(u, VISITS.sum(axis=1), 0.5)
            + oracle.block_weights(v, VISITS.sum(axis=0), 2)
        ),
    ),
    "temporal_hierarchy": Case(
        """data A[T, N, N]
s ~ ChangePoints(N, T, 0.1)
t ~ Fragmentation(s, -1, 0.5)
eta[f, u] ~ Beta(1, 1) for f in forks(t), u in T
A[u, i, j] ~ Bernoulli(eta[fork(t, s[i, u], s[j, u]), u]) for u in T, i < j in N""",
        {"A": SNAPSHOTS},
        lambda s, t: (
            oracle.change_points(s, 0.1)
            + fragmentation(t, -1, 0.5)
            + by_cell(
                (
                    ((fork(t, s[i, u], s[j, u]), u), SNAPSHOTS[u, i, j])
                    for u, (i, j) in product(range(2), combinations(range(3), 2))
                ),
                lambda _, x: oracle.bernoulli(x),
            )
        ),
    ),
    "temporal_counts_with_shared_rates": Case(
        """data A[T, N, N]
s ~ ChangePoints(N, T, 0.2)
t ~ Fragmentation(s, 0.5, 0.5)
eta[f] ~ Gamma(1, 1) for f in forks(t)
A[u, i, j] ~ Poisson(eta[fork(t, s[i, u], s[j, u])]) for u in T, i != j in N""",
        {"A": MESSAGES},
        lambda s, t: (
            oracle.change_points(s, 0.2)
            + fragmentation(t, 0.5, 0.5)
            + by_cell(
                ((fork(t, s[i, u], s[j, u]), (x, 1)) for (u, i, j), x in np.ndenumerate(MESSAGES) if i != j),
                lambda _, x: oracle.poisson(x, 1, 1),
            )
        ),
    ),
    "levels_of_series": Case(
        """data x[N, T]
s ~ ChangePoints(N, T, 0.3)
level[k] ~ Normal(0, 2) for k in s
x[i, t] ~ Normal(level[s[i, t]], 1) for i in N, t in T""",
        {"x": SERIES},
        lambda s: (
            oracle.change_points(s, 0.3)
            + by_cell(((s[at], (x, 1)) for at, x in np.ndenumerate(SERIES)), lambda _, x: oracle.normal(x, 0, 4))
        ),
    ),
}
