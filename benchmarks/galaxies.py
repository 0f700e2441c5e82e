"""The posterior of a Dirichlet process mixture on the galaxy velocities.

    python benchmarks/galaxies.py galaxies.npz

The file holds the 82 velocities in km/s as `x`.
"""

import sys

import numpy as np

import bnpl


def main() -> None:
    x = np.load(sys.argv[1])["x"] / 1000
    posterior = bnpl.load("dp_mixture").bind({"x": x}, {"centre": 20, "kappa": 0.01, "shape": 2, "spread": 2})
    for each in posterior.sample(draws=10_000, seed=1, progress=False).summary().quantities[1:]:
        print(f"{each.name}: mean {each.mean:.3f}, Monte Carlo error {each.sd / each.ess**0.5:.3f}")


if __name__ == "__main__":
    main()
