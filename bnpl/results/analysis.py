"""What is worked out from a run's record when it is first needed."""

from functools import cached_property

import numpy as np

from bnpl.binding.bound import BoundModel
from bnpl.errors import BnplError
from bnpl.generative.conditional import Fit
from bnpl.prediction.scores import Score, holdout_scores
from bnpl.results.estimate import Estimate, estimate, modal_labels
from bnpl.results.record import Record


class Analysis:
    def __init__(self, record: Record, model: BoundModel | None = None) -> None:
        self.record, self._model = record, model
        self._estimates: dict[str, Estimate] = {}

    def require_draws(self) -> None:
        if not self.record.log_density.size:
            raise BnplError("this run was stopped in warm-up and has no draws; go on with 'bnpl run ... --resume'")

    @cached_property
    def model(self) -> BoundModel:
        return self._model or self.record.bind()

    @cached_property
    def fit(self) -> Fit:
        self.require_draws()
        total, draws = self.record.log_density.size, self.record.draws
        return Fit(
            self.model, {name: draws[name].reshape(total, *draws[name].shape[2:]) for name in self.model.latents}, total
        )

    @cached_property
    def scores(self) -> list[Score]:
        return holdout_scores(self.fit) if self.record.held else []

    def draws_of(self, name: str) -> np.ndarray:
        """Of a partition: a row of labels for each draw of each chain."""
        self.require_draws()
        return self.record.labels(name).reshape(self.record.log_density.size, -1)

    def estimate(self, name: str) -> Estimate:
        if name not in self._estimates:
            draws = self.draws_of(name)
            if self.record.kinds[name] == "labels":
                self._estimates[name] = modal_labels(draws)
            else:
                likeliest = draws[self.record.log_density.argmax()]
                self._estimates[name] = estimate(draws, likeliest, self.record.limits.get(name, 0))
        return self._estimates[name]

    def listed(self, name: str) -> np.ndarray:
        """The items of a partition, less the draws from a measure that no datum reads, such as one for a report."""
        parts = self.record.items[name]
        part_of = np.repeat(np.arange(len(parts)), [each.items for each in parts])
        read = np.arange(len(parts)) == 0
        for term in (term for table in self.model.tables for term in table.terms) if len(parts) > 1 else ():
            read[part_of[term.items[:, [slot == name for slot in term.cell_map.slots]]]] = True
        return np.flatnonzero(read[part_of])

    def classes(self, name: str) -> dict[int, str]:
        """For the estimated blocks of a partly known partition, the class that each one holds."""
        given = self.model.partitions[name].plan.given
        if not given:
            return {}
        inputs, levels = self.model.inputs, self.model.plan.story.data[given.name].levels
        values = inputs.arrays[given.name][(np.arange(len(self.estimate(name).labels)),)]
        words = inputs.naming.levels.get(given.name, [inputs.naming.items.get(levels.name, []) if levels else []])[0]
        known = zip(self.estimate(name).labels.tolist(), values.tolist())
        return {
            label: str(words[int(value)]) if len(words) else f"{value:g}" for label, value in known if value == value
        }
