"""A model with its data."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bnpl.binding.bound import BoundModel
from bnpl.binding.scale import scale_notes
from bnpl.engine.build import Blueprint
from bnpl.errors import Source
from bnpl.results.record import KernelCounts, Record
from bnpl.results.run import Run
from bnpl.sampling.mixes import Move, choose_moves, describe
from bnpl.sampling.options import Rounds, make_options
from bnpl.sampling.sampler import Sampler, Samples, group_of_chain

if TYPE_CHECKING:
    from bnpl.density import LogDensity


class Posterior:
    def __init__(self, source: Source, bound: BoundModel) -> None:
        self.source, self.bound = source, bound
        self.blueprint = Blueprint(bound)

    @property
    def latents(self) -> list[str]:
        """The names that are sampled. An array's name stands for its missing entries, in row-major order."""
        return self.bound.latents

    @property
    def collapsed(self) -> list[str]:
        """The names that were integrated out."""
        return list(self.bound.plan.collapsed)

    @property
    def notes(self) -> list[str]:
        """What was assumed or left out in reading the data, and priors that seem to be on the wrong scale."""
        return self.bound.inputs.notes + scale_notes(self.bound)

    @cached_property
    def _density(self) -> "LogDensity":
        from bnpl.density import LogDensity

        return LogDensity(self.bound)

    def log_density(self, state: Mapping[str, Any], max_blocks: int | None = None) -> Any:
        """log p(data, latents) with all constants; works under `jit`, `vmap` and `grad`.

        Traced labels need a static bound on the number of blocks. Past it, the result is NaN.
        """
        return self._density(state, max_blocks)

    def sample(
        self,
        *,
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        thin: int | None = None,
        seconds: float | None = None,
        rounds: Rounds | None = None,
        seed: int | None = None,
        workers: int | None = None,
        infer: Mapping[str, str] | None = None,
        progress: bool = True,
    ) -> Run:
        """Draw from the posterior: by default, 1,000 draws a chain after 1,000 warm-up iterations.

        `seconds` is a wall-time budget in their place; `rounds=run.rounds` with `seed=run.seed` repeats such a run.
        """
        options = make_options(chains, warmup, draws, thin, seconds, rounds, seed, workers)
        moves = choose_moves(self.bound.plan, infer)
        samples = Sampler(self.blueprint, moves, options, self.log_density).run(progress)
        return Run(self._record(samples, moves, options.seed))

    def _record(self, samples: Samples, moves: list[Move], seed: int) -> Record:
        bound, inputs = self.bound, self.bound.inputs
        kinds = dict.fromkeys(bound.latents, "gaps") | dict.fromkeys(bound.scalars, "scalar")
        kinds |= {name: "labels" if each.labelled else "partition" for name, each in bound.partitions.items()}
        kinds |= {name: "runs" for name, each in bound.partitions.items() if each.steps}
        kinds |= dict.fromkeys(bound.trees, "tree")
        counts: dict[tuple[str, str], Any] = {}
        for move, row in zip(moves, samples.counts):
            counts[move.latent, move.kernel.name] = counts.get((move.latent, move.kernel.name), 0) + row
        state = {
            name: np.stack([getattr(each, name) for each in samples.states]) for name in ("labels", "numbers", "widths")
        }
        for number, group in enumerate(samples.groups):
            parts = vars(group.pool) | vars(group.tuning)
            state |= {f"group{number}_{name}": array for name, array in parts.items()}
        return Record(
            model_name=self.source.name,
            model_text=self.source.text,
            data=inputs.arrays,
            settings=inputs.settings,
            names=inputs.names,
            infer={move.latent: describe(moves, move.latent) for move in moves if not move.share},
            seed=seed,
            rounds=samples.rounds,
            seconds=samples.seconds,
            collapsed=tuple(self.collapsed),
            kinds=kinds,
            leaves={name: each.plan.partition for name, each in bound.trees.items() if each.plan.partition},
            draws=samples.latents,
            log_density=samples.log_density,
            blocks={name: samples.blocks[..., number] for number, name in enumerate(bound.structures)},
            group_of_chain=group_of_chain(len(samples.states)),
            kernels=tuple(KernelCounts(*key, *map(int, row)) for key, row in counts.items()),
            sampler_state=state,
        )
