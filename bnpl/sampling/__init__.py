"""Chains in rounds: starts, mixes of kernels, pooled histories, scouts and audits."""
