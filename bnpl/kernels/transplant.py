"""Jump, within one region, to the way that a past partition cut it.

The context is two past partitions, a region where they differ, and a random order of the region. It is as
likely with the two exchanged, so a pass with one as its template is the reverse of a pass with the other.
"""

import math

import numpy as np

from bnpl.kernels.goals import Goal, no_goal, present_as_goal
from bnpl.kernels.groups import UNMATCHED, group_by, integers, match_blocks, past_block, refine
from bnpl.kernels.interface import (
    NEW,
    NOWHERE,
    Partition,
    begin,
    can_put,
    conclude,
    has_payloads,
    log_target,
    log_uniform,
    offer_blocks,
    offer_new,
    pick_up,
    put,
    random_below,
    settle,
    shuffle,
    undo,
)
from bnpl.kernels.regions import distance, draw_area, draw_region, ranked
from bnpl.native.structs import Ints
from bnpl.native.units import helper, unit

_NARROWEST_MARGIN, _WIDEST_MARGIN = 0.25, 0.8
_MOST_RIVALS = 256
_RANK_POWER = 2


@unit
def impose(partition: Partition, region: Ints, template: int) -> None:
    """Put each item of the region into the block that best matches its block in the template."""
    past, match, related = (partition.history.labels[template], integers(partition.items), integers(partition.items))
    items, starts, count = group_by(partition, region, past)
    size = 0
    for group in range(count):
        for item in past_block(partition, template, past[items[starts[group]]]):
            related[size] = item
            size += 1
    match_blocks(partition, related[:size], past, partition.label, match)
    for group in range(refine(partition, items, starts, count, partition.label)):
        lead = items[starts[group]]
        destination = NEW if match[past[lead]] == UNMATCHED else match[past[lead]]
        if destination != partition.label[lead]:
            way_back = pick_up(partition, items[starts[group] : starts[group + 1]])
            # Blocks that carry a payload neither open nor close in this move.
            if (has_payloads(partition) and min(way_back, destination) < 0) or not can_put(partition, destination):
                put(partition, way_back)
            else:
                match[past[lead]] = put(partition, destination)


@unit
def _assign_blocks(partition: Partition, region: Ints, goal: Goal) -> None:
    """Several paths can reach the goal. The canonical one builds each of its blocks on the one chosen here."""
    if has_payloads(partition):
        for item in region:
            goal.block[goal.label[item]] = goal.label[item]
        return
    match, now = integers(len(goal.block)), present_as_goal(partition, region)
    match_blocks(partition, region, goal.label, partition.label, match)
    for item in region:
        label = goal.label[item]
        if goal.block[label] == NOWHERE and match[label] != UNMATCHED and now.block[match[label]] == NOWHERE:
            goal.block[label] = match[label]


@helper
def _commonest(partition: Partition, items: Ints, labels: Ints) -> int:
    counts, best = partition.scratch[0], labels[items[0]]
    for item in items:
        counts[labels[item]] = 0
    for item in items:
        counts[labels[item]] += 1
        best = labels[item] if counts[labels[item]] > counts[best] else best
    return best


@helper
def _redraw(partition: Partition, items: Ints, region: Ints, goal: Goal, rng: np.random.Generator) -> tuple[int, float]:
    """A Gibbs step for items of one block. When forced, they go where most of them belong."""
    home, wanted = partition.label[items[0]], _commonest(partition, items, goal.label) if goal.forced else 0
    if has_payloads(partition) and partition.blocks.size[home] == len(items):
        return home, -np.inf if goal.forced and len(items) == 1 and wanted != home else 0.0
    if pick_up(partition, items) == NEW and goal.forced:
        for item in region:
            if goal.block[goal.label[item]] == home:
                goal.block[goal.label[item]] = NOWHERE
    offer_blocks(partition)
    if not has_payloads(partition):
        offer_new(partition)
    block, chance = settle(partition, (goal.block[wanted] or NEW) if goal.forced else NOWHERE, rng)
    if goal.forced:
        goal.block[wanted] = block
    return block, chance


@unit
def run_pass(
    partition: Partition,
    region: Ints,
    template: int,
    other: int,
    goal: Goal,
    path: Ints,
    floor: float,
    rng: np.random.Generator,
) -> float:
    """Impose the template; redraw the groups that are together in both past partitions, then each item.

    Gives the log probability of the draws, which go into `path`.
    """
    impose(partition, region, template)
    if goal.forced:
        _assign_blocks(partition, region, goal)
    items, starts, groups = group_by(partition, region, partition.label)
    for past in (template, other):
        groups = refine(partition, items, starts, groups, partition.history.labels[past])
    total = 0.0
    for step in range(groups + len(region)):
        moved = items[starts[step] : starts[step + 1]] if step < groups else region[step - groups : step - groups + 1]
        if step >= groups or len(moved) > 1:
            path[step], chance = _redraw(partition, moved, region, goal, rng)
            total += chance
            if not total > floor:
                return -np.inf
    return total


@helper
def _is_nearer(partition: Partition, region: Ints, near: int, far: int, margin: float) -> bool:
    return distance(partition, region, near) + 1e-9 < margin * distance(partition, region, far)


@helper
def _log_rank(order: Ints, row: int) -> float:
    rank = 1
    while order[rank - 1] != row:
        rank += 1
    return math.log(rank)


@unit
def propose(
    partition: Partition,
    area: Ints,
    rivals: Ints,
    back: int,
    forth: int,
    log_rank: float,
    margin: float,
    rng: np.random.Generator,
) -> None:
    """Jump from near `back` to near `forth`.

    The reverse pass can only succeed from a state that resembles `back`, and that is cheap to see. The same
    condition on the proposal, with the two exchanged, keeps the move reversible.
    """
    region = draw_region(partition, area, back, forth, rng)
    if not _is_nearer(partition, region, back, forth, margin):
        return
    shuffle(region, rng)
    start, paths = present_as_goal(partition, region), np.zeros((3, 2 * len(region)), np.int32)
    threshold = log_target(partition) + log_uniform(rng)
    begin(partition)
    forward = run_pass(partition, region, forth, back, no_goal(), paths[0], -np.inf, rng)
    # The reverse pass must be at least this likely.
    needed = threshold - log_target(partition) + forward
    accepted = (
        forward > -np.inf and needed < _RANK_POWER * log_rank and _is_nearer(partition, region, forth, back, margin)
    )
    if accepted and len(rivals):
        needed += _RANK_POWER * (_log_rank(ranked(partition, area, rivals), forth) - log_rank)
        accepted = needed < 0
    if accepted:
        proposal = present_as_goal(partition, region)
        accepted = run_pass(partition, region, back, forth, start, paths[1], needed, rng) > needed
    if accepted:
        # Go from the start to the proposal again by the canonical path, which must be the one drawn.
        undo(partition)
        begin(partition)
        accepted = run_pass(partition, region, forth, back, proposal, paths[2], forward - 1, rng) > -np.inf
        for step in range(paths.shape[1]):
            accepted = accepted and paths[0, step] == paths[2, step]
    conclude(partition, accepted)


def transplant(partition: Partition, rng: np.random.Generator) -> None:
    count = len(partition.history.labels)
    if count < 2:
        return
    area, rivals = (draw_area(partition, rng), integers(int(2 * (min(count, _MOST_RIVALS) / 2) ** rng.random())))
    offset = random_below(count, rng)
    for place in range(len(rivals)):
        rivals[place] = (offset + place * count // len(rivals)) % count
    order, rank, total = ranked(partition, area, rivals), 1, 1.0
    for other in range(2, len(order) + 1):
        total += 1 / other**_RANK_POWER
        rank = other if rng.random() * total < 1 / other**_RANK_POWER else rank
    back, forth = order[rank - 1], order[(rank + random_below(len(order) - 1, rng)) % len(order)]
    margin = _WIDEST_MARGIN * (_NARROWEST_MARGIN / _WIDEST_MARGIN) ** rng.random()
    propose(partition, area, rivals, back, forth, math.log(rank), margin, rng)
