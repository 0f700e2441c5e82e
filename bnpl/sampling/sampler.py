"""Advance all chains in rounds. The chains form two groups, which share nothing."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bnpl.engine.build import Blueprint
from bnpl.engine.workspace import Round, State, Workspace, loop_units
from bnpl.errors import AuditError, BnplError
from bnpl.sampling.draws import named_latents
from bnpl.sampling.history import Pool, histories
from bnpl.sampling.mixes import Move
from bnpl.sampling.options import Options, Rounds
from bnpl.sampling.pacing import Pacer
from bnpl.sampling.progress import Display
from bnpl.sampling.rounds import SCOUT_ITERATIONS, Task, draw_round, graft_kernels, warmup_round
from bnpl.sampling.starts import random_start
from bnpl.sampling.tuning import Tuning

MAX_RUN_BYTES = 8_000_000_000

Result = TypeVar("Result")
LogDensity = Callable[[Mapping[str, Any]], Any]


@dataclass
class Group:
    chains: range
    pool: Pool
    tuning: Tuning


@dataclass(frozen=True)
class Samples:
    """Arrays have chains and draws as their first two axes."""

    latents: dict[str, np.ndarray]
    blocks: np.ndarray
    log_density: np.ndarray
    counts: np.ndarray  # for each move, over the kept rounds of all chains
    rounds: Rounds
    states: list[State]
    groups: list[Group]
    seconds: float


def group_of_chain(chains: int) -> np.ndarray:
    return (np.arange(chains) >= (chains + 1) // 2).astype(int)


class Sampler:
    def __init__(self, blueprint: Blueprint, moves: list[Move], options: Options, log_density: LogDensity) -> None:
        self.blueprint, self.moves, self.options, self.log_density = blueprint, moves, options, log_density
        self.round_number = 0
        self.states = [
            random_start(blueprint, np.random.default_rng(self._seed(chain))) for chain in range(options.chains)
        ]
        self.workspaces = [Workspace(blueprint) for _ in range(options.chains)]
        second = int((group_of_chain(options.chains) == 0).sum())
        halves = [half for half in (range(second), range(second, options.chains)) if half]
        self.groups = [Group(half, Pool.empty(blueprint.row_length), Tuning.initial(moves)) for half in halves]
        self.bytes_per_draw = 4 * blueprint.row_length + 8 * len(self.states[0].numbers) + 16
        if options.rounds and sum(options.rounds.draws) * options.chains * self.bytes_per_draw > MAX_RUN_BYTES:
            raise BnplError(
                f"the draws would take more than {MAX_RUN_BYTES // 10**9} GB; keep fewer, and raise thin instead"
            )

    def _seed(self, chain: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.options.seed, spawn_key=(chain, self.round_number))

    def run(self, progress: bool) -> Samples:
        with (
            Display(self.options.chains, progress) as self.display,
            ThreadPoolExecutor(self.options.workers) as self.threads,
        ):
            kernels = [*(move.kernel for move in self.moves), *graft_kernels(self.blueprint, self.moves).values()]
            own = [each.unit for each in kernels if each.unit and each.built_in]
            self.display.compile([*loop_units(), *self.blueprint.units(), *own])
            for move in self.moves:
                _ = move.kernel.address
            self.pacer = Pacer(self.options, self.bytes_per_draw)
            kept = self._draw(self._warm_up())
        labels, blocks, numbers, log_density = (
            np.stack([np.concatenate([getattr(each, name) for each in chain]) for chain in zip(*kept)])
            for name in ("labels", "blocks", "numbers", "log_density")
        )
        counts = np.sum([each.counts for results in kept for each in results], axis=0)
        latents = named_latents(self.blueprint, labels, numbers)
        return Samples(
            latents, blocks, log_density, counts, self.pacer.rounds, self.states, self.groups, self.pacer.elapsed
        )

    @property
    def _scouting(self) -> bool:
        return bool(graft_kernels(self.blueprint, self.moves))

    def _histories(self) -> list[Any]:
        used = any(move.kernel.uses_history for move in self.moves)
        return [histories(self.blueprint, group.pool.states) if used else {} for group in self.groups]

    def _each_chain(self, pasts: list[Any], action: Callable[[Workspace, Task], Result]) -> Iterator[Result]:
        self.round_number += 1
        tasks = [
            Task(self.states[chain], self.moves, group.tuning.times, past, self._seed(chain))
            for group, past in zip(self.groups, pasts)
            for chain in group.chains
        ]
        return self.threads.map(action, self.workspaces, tasks)

    def _note(self, chain: int, phase: str, result: Round) -> None:
        self.states[chain] = result.state
        self.display.chain(chain, phase, self.pacer.fraction, result.log_density[-1])

    def _warm_up(self) -> float:
        """Gives the seconds that an iteration of all chains took at the end."""
        done, pace, results = 0, 0.0, []
        for length, early in self.pacer.warmup_rounds():
            scouts = ((done + length) // SCOUT_ITERATIONS - done // SCOUT_ITERATIONS) * (early and self._scouting)
            done += length
            results = list(self._each_chain(self._histories(), partial(warmup_round, iterations=length, scouts=scouts)))
            for chain, result in enumerate(results):
                self._note(chain, "warm-up", result.main)
            for group in self.groups:
                own = [results[chain] for chain in group.chains]
                group.pool = group.pool.with_states(
                    [each.pooled for each in own], [rows for each in own for rows in each.scouted]
                )
                group.tuning = group.tuning.after(self.moves, np.sum([each.main.counts for each in own], axis=0))
            pace = 0.5 * pace + sum(each.seconds for each in results) / self.options.workers / length / (
                2 if pace else 1
            )
        self._audit([each.main for each in results], "warm-up")
        return pace

    def _draw(self, pace: float) -> list[list[Round]]:
        """The pools and the mixes are now fixed, so each chain is a Markov chain with an exact kernel."""
        pasts, kept = self._histories(), []
        for length in self.pacer.draw_rounds(pace):
            kept.append(list(self._each_chain(pasts, partial(draw_round, draws=length, thin=self.pacer.thin))))
            for chain, result in enumerate(kept[-1]):
                self._note(chain, "drawing", result)
        self._audit(kept[-1], "the run")
        return kept

    def _audit(self, results: list[Round], after: str) -> None:
        started = time.perf_counter()
        for chain, result in enumerate(results):
            running = result.log_density[-1]
            fresh = float(self.log_density(named_latents(self.blueprint, result.state.labels, result.state.numbers)))
            if not abs(running - fresh) <= 1e-4 + 1e-8 * abs(fresh):
                kernels = ", ".join(dict.fromkeys(move.kernel.name for move in self.moves))
                raise AuditError(
                    f"the audit after {after} failed: chain {chain + 1} has log density {running:.6f}, but JAX finds "
                    f"{fresh:.6f}. If values in the data span many orders of magnitude, rescale or transform them. "
                    f"Otherwise a family or one of the kernels ({kernels}) is at fault"
                )
        self.pacer.paused += time.perf_counter() - started
