"""Load a state into a chain, and advance it by a schedule of kernels."""

import numpy as np

from bnpl.engine import tree_calls
from bnpl.engine.cells import shift_pieces, update_gaps
from bnpl.engine.counts import update_counts
from bnpl.engine.moves import NEW, pick_up, put
from bnpl.engine.pieces import gather
from bnpl.engine.prior import log_labellings
from bnpl.engine.scalars import EVERYTHING, forget_priors, refresh, slice_sample
from bnpl.engine.state import HAND, INNER_NODES, Chain, Partition, Tree
from bnpl.native.structs import Floats, Floats2, Ints, Ints2, Longs, Longs2, Struct
from bnpl.native.units import by_address, helper, unit

# The columns of `Schedule.counts`.
CALLS, TRIED, ACCEPTED, WORK = range(4)


class Schedule(Struct):
    """One iteration: each step runs a kernel on a structure. A fraction of a time is a probability."""

    kernels: Longs
    structures: Longs  # partitions, then trees
    times: Floats
    counts: Longs2
    adapt: int
    stop: Longs  # another thread sets its one entry to abandon the round
    running: int  # the step, so that an error can name its kernel


class Draws(Struct):
    """Room for every `thin`-th state."""

    thin: int
    labels: Ints2
    blocks: Ints2  # for a tree, its inner nodes
    numbers: Floats2  # the scalars, then the values in the gaps, then the missing counts
    log_density: Floats


@by_address
def _on_partition(address: int, partition: Partition, rng: np.random.Generator) -> None:
    """Call a kernel."""


@by_address
def _on_tree(address: int, tree: Tree, rng: np.random.Generator) -> None:
    """Call a kernel."""


@helper
def run_kernel(address: int, chain: Chain, structure: int, rng: np.random.Generator) -> None:
    if structure < len(chain.partitions):
        _on_partition(address, chain.partitions[structure], rng)
        holding = chain.partitions[structure].blocks.size[HAND] > 0
    else:
        _on_tree(address, chain.trees[structure - len(chain.partitions)], rng)
        holding = False
    if chain.ledger.depth or holding:
        raise RuntimeError("the kernel left a journal open or items in the hand")


@unit
def start_empty(chain: Chain, rng: np.random.Generator) -> None:
    """Finish the loading of scalars and gaps into a chain whose items are all out and whose cells are empty."""
    forget_priors(chain, EVERYTHING)
    for gaps in chain.gaps:
        update_gaps(gaps.update, gaps, rng, False)
    chain.ledger.target = chain.constant + refresh(chain, EVERYTHING)
    for term in chain.terms:
        if len(term.slots) == 0 and chain.ledger.target > -np.inf:
            # Entries that read no label are listed under one extra item.
            term.table.pieces = 0
            gather(term, -1, np.zeros(1, np.int32), len(term.label))
            shift_pieces(term.table.shift, term.table, 0, 1.0)


@unit
def seat(partition: Partition, by_block: Ints, labels: Ints) -> None:
    """Put all items in; `by_block` lists them with each block's items together."""
    first = 0
    for end in range(1, partition.items + 1):
        if end == partition.items or labels[by_block[end]] != labels[by_block[first]]:
            pick_up(partition, by_block[first:end])
            put(partition, -1 - labels[by_block[first]] if partition.prior.labelled else NEW)
            first = end


@unit
def record(chain: Chain, draws: Draws, row: int) -> None:
    """Labels are numbered in order of first appearance, unless they differ from one another."""
    log_density = chain.ledger.target
    for number in range(len(chain.partitions)):
        partition = chain.partitions[number]
        renamed, seen = partition.trees[0].candidates if len(partition.trees) else partition.candidates, 0
        for position in range(partition.blocks.count):
            slot = partition.blocks.order[position]
            renamed[slot] = slot - 1 if partition.prior.labelled else -1
            log_density -= log_labellings(partition, position)
        for item in range(partition.items):
            if renamed[partition.label[item]] < 0:
                renamed[partition.label[item]] = seen
                seen += 1
            draws.labels[row, partition.first_item + item] = renamed[partition.label[item]]
        draws.blocks[row, number] = partition.blocks.count
    for number in range(len(chain.trees)):
        tree = chain.trees[number]
        tree_calls.describe_tree(tree.calls[tree_calls.DESCRIBE], tree, tree.candidates, draws.labels[row])
        draws.blocks[row, len(chain.partitions) + number] = tree.totals[INNER_NODES]
    draws.log_density[row] = log_density
    column = len(chain.scalars.width)
    for scalar in range(column):
        draws.numbers[row, scalar] = chain.scalars.registers[scalar]
    for gaps in chain.gaps:
        for gap in range(len(gaps.rows)):
            for entry in range(gaps.rows.shape[1]):
                if gaps.missing[gap, entry]:
                    draws.numbers[row, column] = gaps.rows[gap, entry]
                    column += 1
    for counts in chain.counts:
        for count in range(len(counts.values)):
            draws.numbers[row, column + count] = counts.values[count]


@helper
def _run_step(chain: Chain, schedule: Schedule, step: int, rng: np.random.Generator) -> None:
    ledger, times = chain.ledger, schedule.times[step]
    calls = int(times + rng.random()) if times % 1 else int(times)
    schedule.running, ledger.tried, ledger.accepted, work = step, 0, 0, ledger.work
    for _ in range(calls):
        run_kernel(schedule.kernels[step], chain, schedule.structures[step], rng)
    counts = schedule.counts[step]
    counts[CALLS] += calls
    counts[TRIED] += ledger.tried
    counts[ACCEPTED] += ledger.accepted
    counts[WORK] += ledger.work - work + 10 * calls


@unit
def advance(chain: Chain, schedule: Schedule, draws: Draws, rng: np.random.Generator) -> None:
    for row in range(len(draws.log_density)):
        for _ in range(draws.thin):
            if schedule.stop[0]:
                return
            for step in range(len(schedule.times)):
                _run_step(chain, schedule, step, rng)
            for gaps in chain.gaps:
                update_gaps(gaps.update, gaps, rng, True)
            for counts in chain.counts:
                update_counts(counts.update, counts, chain.ledger, rng)
            for scalar in range(len(chain.scalars.width)):
                slice_sample(chain, scalar, schedule.adapt != 0, rng)
        record(chain, draws, row)
