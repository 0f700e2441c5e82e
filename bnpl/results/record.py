"""Everything that a run holds, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnpl.data.arrays import DataArray
from bnpl.sampling.options import Rounds


@dataclass(frozen=True)
class KernelCounts:
    latent: str
    kernel: str
    calls: int
    tried: int
    accepted: int
    work: int


@dataclass(frozen=True)
class Record:
    model_name: str
    model_text: str
    data: Mapping[str, DataArray]
    settings: Mapping[str, np.ndarray]
    names: np.ndarray | None
    infer: Mapping[str, str]
    seed: int
    rounds: Rounds
    seconds: float
    collapsed: tuple[str, ...]
    kinds: Mapping[str, str]  # for each latent: "partition", "labels" (which differ), "runs", "tree", "scalar", "gaps"
    leaves: Mapping[str, str]  # for each tree over blocks, their partition
    draws: Mapping[str, np.ndarray]
    log_density: np.ndarray
    blocks: Mapping[str, np.ndarray]  # for a tree, its inner nodes
    group_of_chain: np.ndarray
    kernels: tuple[KernelCounts, ...]
    sampler_state: Mapping[str, np.ndarray]

    def labels(self, name: str) -> np.ndarray:
        """By chain, draw and item: its block in a partition, or its leaf in a tree."""
        draws = self.draws[self.leaves.get(name, name)]
        if self.kinds[name] == "tree" and name not in self.leaves:
            items = (draws.shape[2] + 1) // 2
            return np.broadcast_to(np.arange(items), (*draws.shape[:2], items))
        return draws.reshape(*draws.shape[:2], -1)

    def item_names(self, name: str) -> list[str]:
        """Step `t` of sequence `i` is named `i@t`."""
        name = self.leaves.get(name, name)
        count, *steps = self.draws[name].shape[2:] if self.kinds[name] == "runs" else self.labels(name).shape[2:]
        named = self.names is not None and len(self.names) == count
        names = (self.names if named and self.names is not None else np.arange(count).astype(str)).tolist()
        return [f"{each}@{step}" for each in names for step in range(steps[0])] if steps else names
