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
    kinds: Mapping[str, str]  # for each latent: "partition", "labels" (which differ), "scalar" or "gaps"
    draws: Mapping[str, np.ndarray]
    log_density: np.ndarray
    blocks: Mapping[str, np.ndarray]
    group_of_chain: np.ndarray
    kernels: tuple[KernelCounts, ...]
    sampler_state: Mapping[str, np.ndarray]
