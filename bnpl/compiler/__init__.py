"""A checked program to a plan: partitions, sampled scalars and collapsed tables."""

from bnpl.compiler.driver import lower, tell

__all__ = ["lower", "tell"]
