"""Run one round of one chain: a pure function of a state, a schedule, a history and a random stream."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from bnpl.data.arrays import order_by
from bnpl.engine import loop
from bnpl.engine.build import Blueprint, empty_history
from bnpl.engine.state import FORKS, OUT, Chain, History, OutOfRoom
from bnpl.engine.trees import parents
from bnpl.errors import KernelError
from bnpl.families.gamma import poisson
from bnpl.native.units import Unit, unit_of

SPARE_SLOTS = 12
SPARE_CELLS = 1_000_000

Result = TypeVar("Result")


@dataclass(frozen=True)
class State:
    """All that a chain carries from round to round."""

    labels: np.ndarray  # of all partitions, end to end, then the parents of all trees
    numbers: np.ndarray  # the scalars, then the values in the gaps, measured from their centres, then counts
    widths: np.ndarray  # of the scalars' slices


class Step(NamedTuple):
    name: str
    kernel: int  # its address; that of a plain Python function is negative
    structure: int
    times: float


@dataclass(frozen=True)
class Round:
    labels: np.ndarray
    blocks: np.ndarray
    numbers: np.ndarray
    log_density: np.ndarray
    state: State
    counts: np.ndarray  # for each step; see `loop.CALLS`
    work: int


def loop_units() -> list[Unit]:
    return [unit_of(each) for each in (loop.start_empty, loop.seat, loop.advance)]


class Workspace:
    """The memory for one chain. No result depends on what it held before, or on its size."""

    def __init__(self, blueprint: Blueprint, stop: np.ndarray | None = None) -> None:
        self.blueprint = blueprint
        self.room: dict[str, int] = {}
        self.sparse_cells: dict[int, int] = {}  # the room in each sparse table, by its place
        self.stop = np.zeros(1, np.int64) if stop is None else stop  # once set, a round ends early with an error
        self.chain: Chain

    def run(
        self,
        state: State,
        steps: Sequence[Step],
        seed: np.random.SeedSequence,
        draws: int,
        thin: int = 1,
        adapt: bool = False,
        histories: Mapping[str, History] | None = None,
    ) -> Round:
        def attempt(chain: Chain, rng: np.random.Generator) -> Round:
            schedule = loop.Schedule(
                kernels=np.array([step.kernel for step in steps]),
                structures=np.array([step.structure for step in steps]),
                times=np.array([step.times for step in steps]),
                counts=np.zeros((len(steps), 4)),
                adapt=adapt,
                stop=self.stop,
                running=0,
            )
            kept = self.room_for(state, draws, thin)
            in_python = any(step.kernel < 0 for step in steps)
            try:
                (inspect.unwrap(loop.advance) if in_python else loop.advance)(chain, schedule, kept, rng)
            except OutOfRoom:
                raise
            except Exception as error:
                raise KernelError(f"the kernel '{steps[schedule.running].name}' failed: {error!r}") from error
            if self.stop[0]:
                raise InterruptedError
            last = State(kept.labels[-1].copy(), kept.numbers[-1].copy(), chain.scalars.width.copy())
            columns = kept.labels, kept.blocks, kept.numbers, kept.log_density
            return Round(*columns, last, schedule.counts, chain.ledger.work)

        return self.within_room(state, seed, attempt, histories)

    def room_for(self, state: State, draws: int, thin: int = 1) -> loop.Draws:
        return loop.Draws(
            thin=thin,
            labels=np.zeros((draws, len(state.labels)), np.int32),
            blocks=np.zeros((draws, len(self.room)), np.int32),
            numbers=np.zeros((draws, len(state.numbers))),
            log_density=np.zeros(draws),
        )

    def within_room(
        self,
        state: State,
        seed: np.random.SeedSequence,
        action: Callable[[Chain, np.random.Generator], Result],
        histories: Mapping[str, History] | None = None,
    ) -> Result:
        """Load the state and act on it, starting again with more slots for as long as they run out."""
        spare, spare_forks, spare_cells = SPARE_SLOTS, 0, SPARE_CELLS
        while True:
            rng = np.random.default_rng(seed)
            self._allocate(state, spare, spare_forks, spare_cells)
            self.load(state, rng)
            pasts = [(histories or {}).get(name) for name in self.room]
            for past, partition in zip(pasts, self.chain.partitions):
                partition.history = past or empty_history(partition.items)
            for past, tree in zip(pasts[len(self.chain.partitions) :], self.chain.trees):
                tree.history = past.labels if past else tree.history[:0]
            try:
                return action(self.chain, rng)
            except OutOfRoom:
                if any(tree.totals[FORKS] == len(tree.free_forks) for tree in self.chain.trees):
                    spare_forks = 2 * max(len(tree.free_forks) for tree in self.chain.trees)
                elif full := [
                    n for place, n in self.sparse_cells.items() if self.chain.tables[place].sparse[0].used == n
                ]:
                    spare_cells = 2 * max(full)
                else:
                    spare = max(spare, 2 * max(partition.blocks.count for partition in self.chain.partitions))
                self.room = {}

    def _allocate(self, state: State, spare: int, spare_forks: int, spare_cells: int) -> None:
        model, needed, roomy, counts = self.blueprint.model, {}, {}, {}
        for name, partition in self.blueprint.model.partitions.items():
            blocks = counts[name] = int(state.labels[self.blueprint.part(name)].max()) + 1
            needed[name] = 1 + (partition.limit or min(partition.items, blocks + spare // 2))
            roomy[name] = 1 + (partition.limit or min(partition.items, math.ceil(1.25 * blocks) + spare))
        for name in self.blueprint.model.trees:
            own = state.labels[self.blueprint.part(name)]
            children = np.bincount(own[own >= 0])
            forks = int((children * (children - 1) // 2).sum())
            needed[name], roomy[name] = forks + forks // 2 + 64 + spare_forks, 2 * forks + 128 + spare_forks
        fits = all(needed[name] <= self.room.get(name, 0) <= 2 * roomy[name] for name in needed)
        sparse_cells = {
            place: min(len(table.terms[0].amounts), math.prod(counts[name] for name in table.terms[0].cell_map.slots))
            + sum(counts.values())
            + spare_cells
            for place, table in enumerate(model.tables)
            if model.has_sparse_cells(table, counts)
        }
        if not fits or sparse_cells != self.sparse_cells or not hasattr(self, "chain"):
            self.room, self.sparse_cells, self.chain = roomy, sparse_cells, self.blueprint.chain(roomy, sparse_cells)

    def load(self, state: State, rng: np.random.Generator) -> None:
        """Rebuild every statistic from the labels."""
        chain, scalars = self.chain, len(state.widths)
        chain.ledger.work = chain.ledger.depth = 0
        chain.scalars.registers[:scalars], chain.scalars.width[:] = state.numbers[:scalars], state.widths
        fills = state.numbers[scalars:]
        for gaps in chain.gaps:
            missing = gaps.missing != 0
            gaps.rows[missing], fills = fills[: missing.sum()], fills[missing.sum() :]
        for counts in chain.counts:
            counts.values[:] = fills
            for each in counts.entries:
                each.term.amounts[each.listed_at] = fills[each.listed_count]
        for tree in chain.trees:
            parents.clear(tree)
        for table in chain.tables:
            if table.sparse:
                table.sparse[0].used, table.sparse[0].first_end[:] = 0, -1
            else:
                table.stats[:], table.score[:] = 0, 0
        for partition in chain.partitions:
            blocks = partition.blocks
            blocks.count, blocks.size[:] = 0, 0
            blocks.order[:], blocks.position[:] = (np.arange(1, len(blocks.size)), np.arange(-1, len(blocks.order)))
            partition.label[:], partition.first_member[:] = OUT, -1
            partition.known.placed[:], partition.known.in_slot[:] = 0, 0
        loop.start_empty(chain, rng)
        if chain.counts:
            chain.ledger.target += np.sum(poisson(fills, self.blueprint.exposures).constant)
        if chain.ledger.target > -np.inf:
            for tree in chain.trees:
                parents.plant(tree, state.labels)
            for name, partition in zip(self.room, chain.partitions):
                labels = state.labels[self.blueprint.part(name)].astype(np.int32)
                loop.seat(partition, order_by(labels), labels)
