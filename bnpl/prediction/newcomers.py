"""Items that the run did not have. Each is seated by the prior, given its own values and apart from the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bnpl.binding.bound import BoundModel
from bnpl.binding.evaluate import positions
from bnpl.binding.items import segments
from bnpl.compiler.plan import law_of
from bnpl.distributions import DISTRIBUTIONS, arguments
from bnpl.errors import BnplError
from bnpl.generative.laws import Rng
from bnpl.generative.structures import log_seats
from bnpl.generative.worlds import Worlds, block_sizes
from bnpl.prediction.entries import Points
from bnpl.syntax.walk import descendants, mentions, reference


class Newcomers:
    """They are numbered through all partitions; `numbers` gives each item's number, or -1 if it is old."""

    def __init__(self, model: BoundModel, values: Mapping[str, Any]) -> None:
        self.model, self.values = model, values
        self.numbers: dict[str, np.ndarray] = {}
        self.count = 0
        for name in model.structures:
            before, after = (segments(model, name, each) for each in (model.inputs.values, values))
            if before == after:
                continue
            self._check_can_grow(name)
            parts = [np.ones(part.shape, bool) for part in after]
            for new, part in zip(parts, before):
                new[tuple(map(slice, part.shape))] = False
            is_new = np.concatenate([each.ravel() for each in parts])
            self.numbers[name] = np.where(is_new, self.count + is_new.cumsum() - 1, -1)
            self.count += int(is_new.sum())

    def _check_can_grow(self, name: str) -> None:
        laws = [law_of(each) for each in self.model.plan.story.latents.values() if name in mentions(each.law)]
        further = [each.name for each in laws if DISTRIBUTIONS[each.name].makes in ("tree", "weights")]
        if further or name in self.model.trees or self.model.partitions[name].steps:
            what = further[0] if further else law_of(self.model.plan.story.latents[name]).name
            raise BnplError(
                f"'{name}' has no place for an item that was not in the run, because of {what}; "
                "add the new items to the data, with their values missing, and run again"
            )

    def read_by(self, points: Points) -> np.ndarray:
        """A column for each point: the distinct newcomers whose labels it reads, in descending order, then -1."""
        grid, found = points.grid(self.values), [np.full(len(points.which), -1)]
        for name, indices in {each for node in descendants(points.statement.law) if (each := reference(node))}:
            if name in self.numbers and indices and mentions(*indices) <= {*grid.values, *grid.indices}:
                found.append(self.numbers[name][grid.spread(positions(indices[0], grid, len(self.numbers[name])))])
        ordered = np.sort(found, axis=0)
        ordered[:-1][ordered[:-1] == ordered[1:]] = -1
        return np.sort(ordered, axis=0)[::-1]

    def enter(self, worlds: Worlds, rng: Rng) -> Worlds:
        """With the new data, with prior draws for new entries of latent arrays, and with newcomers in block 0."""
        result = worlds.copy()
        result.known = self.values
        for name, statement in self.model.plan.story.latents.items():
            if name in self.numbers:
                result.random[name] = np.zeros((worlds.count, len(self.numbers[name])), np.int64)
                result.random[name][:, self.numbers[name] < 0] = worlds.random[name]
            elif (
                name in worlds.random and name not in worlds.used and result.shape(statement) != worlds.shape(statement)
            ):
                result.draw(statement, rng)
                result.random[name][tuple(map(slice, worlds.random[name].shape))] = worlds.random[name]
        return result

    def log_prior(self, name: str, worlds: Worlds) -> np.ndarray:
        """By draw and block, up to a constant. `worlds` holds the run's own items."""
        partition = self.model.partitions[name]
        given = {key: worlds.value(value, worlds.grid()) for key, value in arguments(partition.plan.law).items()}
        sizes, parameters = block_sizes(worlds.random[name], worlds.used[name].shape[1]), partition.prior.pack(**given)
        return np.array([log_seats(partition.prior, *each, bool(partition.limit)) for each in zip(parameters, sizes)])

    def place(self, name: str, worlds: Worlds, labels: np.ndarray | int) -> None:
        worlds.random[name][:, self.numbers[name] >= 0] = labels
