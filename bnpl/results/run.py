"""The result of sampling."""

import os
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bnpl.errors import BnplError, suggest
from bnpl.results import runfile
from bnpl.results.record import Record
from bnpl.results.summary import findings
from bnpl.results.text import Summary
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
        """The number of blocks of a partition in each draw."""
        if name not in self.record.blocks:
            raise UnknownLatent(
                f"'{name}' is not a partition of this run; it has {', '.join(self.record.blocks) or 'none'}"
            )
        return self.record.blocks[name]

    def summary(self, only: Collection[str] = ()) -> Summary:
        return Summary(**findings(self.record, [only] if isinstance(only, str) else only))

    def save(self, path: str | os.PathLike[str]) -> None:
        runfile.save(self.record, path)


def open_run(path: str | os.PathLike[str]) -> Run:
    return Run(runfile.load(path))
