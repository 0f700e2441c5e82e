"""All that decides the rest of a run, as it stands between two rounds."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from bnpl.engine.workspace import State
from bnpl.sampling.history import Pool
from bnpl.sampling.options import Rounds
from bnpl.sampling.tuning import Tuning


@dataclass(frozen=True)
class Checkpoint:
    rounds: Rounds  # those that are done
    states: tuple[State, ...]  # by chain
    pools: tuple[Pool, ...]  # by group
    tunings: tuple[Tuning, ...]
    counts: np.ndarray  # for each move, over the kept rounds of all chains
    warm: bool = False  # warm-up is over, and has been audited
    seconds: float = 0.0
    pace: float = 0.0  # the seconds that an iteration of all chains took at the end of warm-up

    @property
    def round_number(self) -> int:
        return len(self.rounds.warmup) + len(self.rounds.draws)

    def as_arrays(self) -> dict[str, np.ndarray]:
        arrays = {part.name: np.stack([getattr(each, part.name) for each in self.states]) for part in fields(State)}
        for number, (pool, tuning) in enumerate(zip(self.pools, self.tunings)):
            arrays |= {f"group{number}_{name}": each for name, each in (vars(pool) | vars(tuning)).items()}
        arrays |= {f"rounds_{name}": np.array(each, np.int64) for name, each in vars(self.rounds).items()}
        return arrays | {"counts": self.counts} | {name: np.array(float(getattr(self, name))) for name in _NUMBERS}

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Checkpoint":
        groups = [number for number in range(2) if f"group{number}_times" in arrays]
        warmup, draws, thin, scouting = (arrays[f"rounds_{part.name}"].tolist() for part in fields(Rounds))
        warm, seconds, pace = (float(arrays[name]) for name in _NUMBERS)
        return Checkpoint(
            Rounds(tuple(warmup), tuple(draws), thin, scouting),
            tuple(State(*each) for each in zip(*(arrays[part.name] for part in fields(State)))),
            tuple(Pool(*(arrays[f"group{number}_{part.name}"] for part in fields(Pool))) for number in groups),
            tuple(Tuning(*(arrays[f"group{number}_{part.name}"] for part in fields(Tuning))) for number in groups),
            arrays["counts"],
            bool(warm),
            seconds,
            pace,
        )


_NUMBERS = ("warm", "seconds", "pace")
