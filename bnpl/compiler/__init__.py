"""A checked program to a plan: partitions, sampled scalars and collapsed tables."""

from bnpl.compiler.driver import lower

__all__ = ["lower"]
