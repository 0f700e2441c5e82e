"""The JAX back end: the model's normalised log density, computed from scratch."""

from bnpl.density.interface import LogDensity

__all__ = ["LogDensity"]
