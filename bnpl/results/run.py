"""The result of sampling."""

import os
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bnpl.errors import BnplError, suggest
from bnpl.results import runfile
from bnpl.results.record import Record
from bnpl.results.summary import change_probabilities, consensus_of, findings
from bnpl.results.text import Summary
from bnpl.results.trees import LEAST_SUPPORT, Consensus
from bnpl.sampling.options import Rounds


class UnknownLatent(BnplError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Run(Mapping[str, np.ndarray]):
    """Draws by name, with chains and draws as the first two axes. `run["lp"]` is the log density."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._arrays = {**record.draws, "lp": record.log_density}

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._arrays:
            return self._arrays[name]
        remedy = suggest(str(name), self._arrays, f"it has {', '.join(self._arrays)}")
        raise UnknownLatent(
            f"'{name}' {'was integrated out' if name in self.record.collapsed else 'is not in the run'}; {remedy}"
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name} {each.shape}" for name, each in self.items())
        return f"<bnpl.Run of {self.record.model_name}: {shapes}>"

    @property
    def seed(self) -> int:
        return self.record.seed

    @property
    def rounds(self) -> Rounds:
        """With the seed, these reproduce a run that was paced by the clock."""
        return self.record.rounds

    def blocks(self, name: str) -> np.ndarray:
        """In each draw, the number of blocks of a partition, or of inner nodes of a tree."""
        return self.record.blocks[self._latent(name, "partition", "labels", "runs", "tree")]

    def consensus(self, name: str, least_support: float = LEAST_SUPPORT) -> Consensus:
        """The best-supported clades of a tree that nest; `.newick()` gives them as text."""
        return consensus_of(self.record, self._latent(name, "tree"), least_support)

    def changes(self, name: str) -> np.ndarray:
        """For each sequence and step of ChangePoints, the probability that a new run starts there."""
        return change_probabilities(self.record, self._latent(name, "runs"))

    def _latent(self, name: str, *kinds: str) -> str:
        fitting = [each for each, kind in self.record.kinds.items() if kind in kinds]
        if name not in fitting:
            what = "partition into runs" if kinds[0] == "runs" else kinds[0]
            raise UnknownLatent(f"'{name}' is not a {what} of this run; it has {', '.join(fitting) or 'none'}")
        return name

    def summary(self, only: Collection[str] = ()) -> Summary:
        return Summary(**findings(self.record, [only] if isinstance(only, str) else only))

    def save(self, path: str | os.PathLike[str]) -> None:
        runfile.save(self.record, path)


def open_run(path: str | os.PathLike[str]) -> Run:
    return Run(runfile.load(path))
