"""The bounded pool of past states that a group of chains shares."""

from dataclasses import dataclass

import numpy as np

from bnpl.data.arrays import order_by
from bnpl.engine.build import Blueprint
from bnpl.engine.state import History

_MOST_STATES = 1800
_MOST_LABELS = 2**23


@dataclass(frozen=True)
class Pool:
    """The latest states of the chains and of their scouts: a row of labels each."""

    of_chains: np.ndarray
    of_scouts: np.ndarray

    @staticmethod
    def empty(items: int) -> "Pool":
        return Pool(np.zeros((0, items), np.int32), np.zeros((0, items), np.int32))

    def with_states(self, of_chains: list[np.ndarray], of_scouts: list[np.ndarray]) -> "Pool":
        room = int(np.clip(_MOST_LABELS // max(1, self.of_chains.shape[1]), 6, _MOST_STATES))
        chains = np.concatenate([self.of_chains, *of_chains])[-(room - room // 4) :]
        return Pool(chains, np.concatenate([self.of_scouts, *of_scouts])[-(room // 4) :])

    @property
    def states(self) -> np.ndarray:
        return np.concatenate([self.of_chains, self.of_scouts])


def histories(blueprint: Blueprint, states: np.ndarray) -> dict[str, History]:
    """That of a tree has its parents as `labels`, and nothing else."""
    parts = {name: states[:, blueprint.part(name)] for name in blueprint.model.structures}
    nothing = np.zeros((0, 0))
    return {
        name: History(labels=rows, members=nothing, starts=nothing) if name in blueprint.model.trees else history(rows)
        for name, rows in parts.items()
    }


def history(labels: np.ndarray) -> History:
    if labels.max(initial=0) >= labels.shape[1]:
        # Kernels keep tables by past label, with room for as many as there are items.
        labels = np.array([np.unique(row, return_inverse=True)[1] for row in labels])
    blocks = labels.max(initial=0) + 1
    sizes = np.array([np.bincount(row, minlength=blocks) for row in labels]).reshape(-1, blocks)
    starts = np.pad(sizes.cumsum(axis=1), ((0, 0), (1, 0)))
    return History(labels=labels, members=order_by(labels), starts=starts)
