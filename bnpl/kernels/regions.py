"""Find a region that two past partitions cut in different ways. Every step treats the two alike."""

import numpy as np

from bnpl.kernels.groups import integers, past_block
from bnpl.kernels.interface import Partition, fresh_mark, random_below, shuffle
from bnpl.native.structs import Ints
from bnpl.native.units import helper, unit

_TRIES_FOR_A_START = 12
_LINKS_FOLLOWED = (0, 1, 2, 1_000_000)


@helper
def _is_start(partition: Partition, first: int, second: int, item: int, enough: int) -> bool:
    """Whether the item's two blocks share enough items, yet at most half of the larger."""
    past = partition.history.labels
    own, shared = past_block(partition, first, past[first, item]), 0
    for member in own:
        shared += past[second, member] == past[second, item]
    partition.ledger.work += len(own) // 2
    return enough <= shared <= max(len(own), len(past_block(partition, second, past[second, item]))) // 2


@helper
def _grow(partition: Partition, first: int, second: int, item: int, enough: int, links: int) -> Ints:
    """The items of the blocks within `links` links of the item's two.

    Blocks of the two partitions are linked if they share enough items, or half of the smaller.
    """
    past, rows, marks = partition.history.labels, (first, second), partition.marks
    region, shared = integers(partition.items), integers(partition.items)
    queue = np.empty((2 * partition.items, 3), np.int32)  # side, block, distance
    mark, size, queued, done = fresh_mark(partition), 0, 2, 0
    for side in range(2):
        queue[side, 0], queue[side, 1], queue[side, 2] = side, past[rows[side], item], 0
        marks[2 + side, past[rows[side], item]] = mark
    while done < queued:
        side, distance = queue[done, 0], queue[done, 2]
        own, across = past_block(partition, rows[side], queue[done, 1]), past[rows[1 - side]]
        done += 1
        for member in own:
            shared[across[member]] = 0
            if marks[1, member] != mark:
                marks[1, member], region[size] = mark, member
                size += 1
        for member in own:
            shared[across[member]] += 1
        for member in own[: len(own) if distance < links else 0]:
            block = across[member]
            smaller = min(len(own), len(past_block(partition, rows[1 - side], block)))
            if marks[3 - side, block] != mark and (shared[block] >= enough or 2 * shared[block] >= smaller):
                marks[3 - side, block] = mark
                queue[queued, 0], queue[queued, 1], queue[queued, 2] = 1 - side, block, distance + 1
                queued += 1
    partition.ledger.work += 4 * size
    return region[:size]


@unit
def draw_region(partition: Partition, first: int, second: int, rng: np.random.Generator) -> Ints:
    """The region's items in random order; none if the two partitions seem to agree."""
    enough = 2 + random_below(4, rng)
    for _ in range(_TRIES_FOR_A_START):
        item = random_below(partition.items, rng)
        if _is_start(partition, first, second, item, enough):
            region = _grow(
                partition,
                first,
                second,
                item,
                enough,
                _LINKS_FOLLOWED[random_below(len(_LINKS_FOLLOWED), rng)],
            )
            shuffle(region, rng)
            return region
    return integers(0)
