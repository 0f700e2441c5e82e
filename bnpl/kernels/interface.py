"""All that a kernel sees of a model. It works alike from compiled code and from plain Python."""

import numpy as np

from bnpl.engine.instantiate import instantiate, move_given, weigh_given
from bnpl.engine.journal import begin, keep, undo
from bnpl.engine.membership import members
from bnpl.engine.moves import (
    NEW,
    NOWHERE,
    can_put,
    choose,
    has_payloads,
    log_chance,
    offer,
    offer_blocks,
    offer_new,
    pick_up,
    pick_up_one,
    put,
    set_aside,
    weigh,
)
from bnpl.engine.state import OUT, Partition
from bnpl.native.structs import Ints
from bnpl.native.units import inline, unit

__all__ = [
    "NEW", "NOWHERE", "OUT", "Partition", "begin", "can_put", "choose", "fresh_mark", "has_payloads", "instantiate",
    "keep", "log_chance", "log_target", "members", "move_given", "offer", "offer_blocks", "offer_new", "pick_up",
    "pick_up_one", "put", "random_below", "redraw", "set_aside", "shuffle", "tally", "undo", "weigh", "weigh_given",
]  # fmt: skip


@inline
def log_target(partition: Partition) -> float:
    """The log density of the present state, up to a constant."""
    return partition.ledger.target


@inline
def tally(partition: Partition, accepted: bool) -> None:
    """Count one attempt for the summary. For a Gibbs step, `accepted` says whether anything moved."""
    partition.ledger.tried += 1
    partition.ledger.accepted += accepted


@inline
def fresh_mark(partition: Partition) -> int:
    """A number that is nowhere in `partition.marks`, so that a set of items or blocks needs no clearing."""
    partition.ledger.clock += 1
    return partition.ledger.clock


@inline
def random_below(count: int, rng: np.random.Generator) -> int:
    return int(rng.random() * count)


@unit
def shuffle(items: Ints, rng: np.random.Generator) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = random_below(last + 1, rng)
        items[last], items[other] = items[other], items[last]


@unit
def redraw(partition: Partition, items: Ints, rng: np.random.Generator) -> bool:
    """One Gibbs step for items of one block, as a unit. Says whether they moved."""
    way_back = pick_up(partition, items)
    offer_blocks(partition)
    offer_new(partition)
    weigh(partition)
    chosen = choose(partition, rng)
    put(partition, chosen or way_back)
    return chosen != way_back
