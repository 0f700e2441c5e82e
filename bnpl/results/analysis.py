"""What is worked out from a run's record when it is first needed."""

from functools import cached_property

import numpy as np

from bnpl.binding.bound import BoundModel, bind
from bnpl.binding.holdout import Holdout
from bnpl.binding.inputs import bind_inputs
from bnpl.checker import check
from bnpl.compiler import lower, tell
from bnpl.errors import BnplError, Source
from bnpl.generative.conditional import Fit
from bnpl.prediction.scores import Score, holdout_scores
from bnpl.reading.dataset import Dataset
from bnpl.results.estimate import Estimate, estimate, modal_labels
from bnpl.results.record import Record
from bnpl.syntax.parser import parse


class Analysis:
    def __init__(self, record: Record, model: BoundModel | None = None) -> None:
        self.record, self._model = record, model
        self._estimates: dict[str, Estimate] = {}

    def require_draws(self) -> None:
        if not self.record.log_density.size:
            raise BnplError("this run was stopped in warm-up and has no draws; go on with 'bnpl run ... --resume'")

    @cached_property
    def model(self) -> BoundModel:
        if self._model:
            return self._model
        record, source = self.record, Source(self.record.model_name, self.record.model_text)
        program = parse(source)
        story, data = tell(program, check(program, source), record.settings), Dataset(dict(record.data), record.naming)
        inputs = bind_inputs(story, data, record.settings, Holdout(chosen=record.held), record.prior_only)
        return bind(lower(story), inputs, record.prior_only)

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
            labelled = self.record.kinds[name] == "labels"
            self._estimates[name] = (
                modal_labels(draws) if labelled else estimate(draws, draws[self.record.log_density.argmax()])
            )
        return self._estimates[name]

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
