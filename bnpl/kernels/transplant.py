"""Jump, within one region, to the way that a past partition cut it.

The context is two past partitions, a region where they differ, and a random order of the region. It is as
likely with the two exchanged, so a pass with one as its template is the reverse of a pass with the other.
"""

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
    pick_up_one,
    put,
    random_below,
    settle,
    undo,
)
from bnpl.kernels.regions import draw_region
from bnpl.native.structs import Ints
from bnpl.native.units import unit


@unit
def impose(partition: Partition, region: Ints, template: int) -> None:
    """Put each item of the region into the block that best matches its block in the template."""
    past, match, related = (
        partition.history.labels[template],
        integers(partition.items),
        integers(partition.items),
    )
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
            if (has_payloads(partition) and min(way_back, destination) < 0) or not can_put(
                partition, destination
            ):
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


@unit
def run_pass(
    partition: Partition,
    region: Ints,
    template: int,
    goal: Goal,
    path: Ints,
    floor: float,
    rng: np.random.Generator,
) -> float:
    """Impose the template, then redraw each item. Gives the log probability of the draws, which go into `path`."""
    impose(partition, region, template)
    if goal.forced:
        _assign_blocks(partition, region, goal)
    total = 0.0
    for step, item in enumerate(region):
        home = partition.label[item]
        if has_payloads(partition) and partition.blocks.size[home] == 1:
            path[step] = home
            if goal.forced and goal.label[item] != home:
                return -np.inf
            continue
        if pick_up_one(partition, item) == NEW and goal.forced:
            for other in region[step:]:
                if goal.block[goal.label[other]] == home:
                    goal.block[goal.label[other]] = NOWHERE
        offer_blocks(partition)
        if not has_payloads(partition):
            offer_new(partition)
        path[step], chance = settle(
            partition, (goal.block[goal.label[item]] or NEW) if goal.forced else NOWHERE, rng
        )
        total += chance
        if not total > floor:
            return -np.inf
        if goal.forced:
            goal.block[goal.label[item]] = path[step]
    return total


@unit
def propose(partition: Partition, region: Ints, back: int, forth: int, rng: np.random.Generator) -> None:
    start, path, other_path = present_as_goal(partition, region), integers(len(region)), integers(len(region))
    threshold = log_target(partition) + log_uniform(rng)
    begin(partition)
    forward = run_pass(partition, region, forth, no_goal(), path, -np.inf, rng)
    # The reverse pass must be at least this likely.
    needed = threshold - log_target(partition) + forward
    accepted = forward > -np.inf and needed < 0
    if accepted:
        proposal = present_as_goal(partition, region)
        accepted = run_pass(partition, region, back, start, other_path, needed, rng) > needed
    if accepted:
        # Go from the start to the proposal again by the canonical path, which must be the one drawn.
        undo(partition)
        begin(partition)
        accepted = run_pass(partition, region, forth, proposal, other_path, forward - 1, rng) > -np.inf
        for step in range(len(region)):
            accepted = accepted and path[step] == other_path[step]
    conclude(partition, accepted)


def transplant(partition: Partition, rng: np.random.Generator) -> None:
    count = len(partition.history.labels)
    if count > 1:
        back = random_below(count, rng)
        forth = (back + 1 + random_below(count - 1, rng)) % count
        region = draw_region(partition, back, forth, rng)
        if len(region):
            propose(partition, region, back, forth, rng)
