import numpy as np
import pytest

import bnpl
from bnpl.testing import enumerate_posterior


@pytest.mark.parametrize(
    "law", ["CRP(6, 2)", "CRP(6, -0.3, 0.5)", "CRP(1, 1)", "FiniteMixture(6, 0.5, 3)", "FiniteMixture(6, 1, 300)"]
)
def test_a_prior_sums_to_one(law):
    assert np.exp(enumerate_posterior(bnpl.compile(f"z ~ {law}").bind()).log_density).sum() == pytest.approx(1)


def test_given_classes_are_respected_in_every_draw():
    known = np.full(60, np.nan)
    known[:6] = [2, 2, 9, 9, 9, -1]
    posterior = bnpl.compile("data known[N]\nz ~ CRP(N, 3) given known").bind({"known": known})
    z = posterior.sample(warmup=100, draws=100, seed=1, progress=False)["z"]
    assert (z[..., :6] == [0, 0, 1, 1, 1, 2]).all()
    assert len(np.unique(z[..., 7])) > 3
