"""Trees, block weights and change points: both back ends and the default sampler, against densities written by hand."""

import numpy as np
import pytest
from tree_compositions import CASES, posterior_of

from bnpl.testing import enumerate_posterior


@pytest.mark.parametrize("name", CASES)
def test_density_and_draws_are_exact(name):
    posterior = posterior_of(name)
    exact = enumerate_posterior(posterior)
    for number in np.random.default_rng(0).permutation(len(exact.labels))[:25]:
        state = {latent: labels[number] for latent, labels in exact.states.items()}
        assert exact.log_density[number] == pytest.approx(CASES[name].log_density(**state), abs=1e-9)

    run = posterior.sample(chains=2, warmup=100, draws=4000, seed=1, workers=1, progress=False)
    drawn = exact.number_of(np.concatenate([run[latent].reshape(8000, -1) for latent in exact.states], axis=1))
    assert drawn.min() >= 0
    np.testing.assert_allclose(run["lp"].ravel(), exact.log_density[drawn], atol=1e-8)
    errors = np.bincount(drawn, minlength=len(exact.labels)) / len(drawn) - exact.probabilities
    assert np.abs(errors / np.sqrt((exact.probabilities + 1e-3) / len(drawn))).max() < 6
