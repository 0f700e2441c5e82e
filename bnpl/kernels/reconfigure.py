"""The adaptive reconfiguration move (Herlau 2014): a split or merge that also trades items with third blocks.

Its context is two past partitions, two items that are apart in one and together in the other, and a random
order. It is drawn without a look at the present state, so the move is exact for any fixed history.
"""

from typing import NamedTuple

import numpy as np

from bnpl.kernels.goals import Goal, no_goal, present_as_goal
from bnpl.kernels.groups import group_by, integers, past_block, refine
from bnpl.kernels.interface import (
    NEW,
    NOWHERE,
    Partition,
    begin,
    conclude,
    fresh_mark,
    has_payloads,
    log_target,
    log_uniform,
    members,
    offer,
    offer_blocks,
    offer_new,
    open_block,
    pick_up,
    pick_up_one,
    random_below,
    set_aside,
    settle,
    shuffle,
    undo,
)
from bnpl.native.structs import Ints
from bnpl.native.units import helper, inline, unit

_TRIES_FOR_A_PAIR = 30


class Context(NamedTuple):
    first_past: int
    second_past: int
    order: Ints  # the two anchor items, then every other item that a pass may move
    near: Ints  # by item


@inline
def _offer_choices(partition: Partition, anchors: Ints, anywhere: bool) -> None:
    if anywhere:
        offer_blocks(partition)
        if not has_payloads(partition):
            offer_new(partition)
    else:
        offer(partition, anchors[0])
        if anchors[1] != anchors[0]:
            offer(partition, anchors[1])


@helper
def _take_out_anchor_blocks(partition: Partition, order: Ints, payloads: Ints) -> None:
    """The second anchor's block goes first, so that each payload holds when the blocks open again in order."""
    items = integers(len(order))
    for anchor in (1, 0):
        block = partition.label[order[anchor]]
        if block > 0:
            payloads[anchor] = pick_up(partition, items[: members(partition, block, items)])
            set_aside(partition)
        else:
            payloads[anchor] = payloads[1]


@unit
def run_pass(
    partition: Partition, context: Context, goal: Goal, payloads: Ints, floor: float, rng: np.random.Generator
) -> float:
    """One pass. Gives the log probability of its path, or minus infinity once that falls below `floor`.

    `payloads` receives those that the anchors' blocks had before.
    """
    order, label, past = context.order, partition.label, partition.history.labels
    i, j = order[0], order[1]
    splitting = label[i] == label[j]
    inside, count, atom_of = integers(len(order)), 0, integers(partition.items)
    outside, follower = -2, -1  # an atom's leader has the atom's number instead
    for item in order:
        atom_of[item] = outside
        if label[item] == label[i] or label[item] == label[j]:
            inside[count], atom_of[item] = item, follower
            count += 1
        elif goal.forced and goal.label[item] != goal.label[i] and goal.label[item] != goal.label[j]:
            goal.block[goal.label[item]] = label[item]
    atoms, starts, count = group_by(partition, inside[:count], label)
    count = refine(partition, atoms, starts, count, past[context.first_past])
    count = refine(partition, atoms, starts, count, past[context.second_past])
    for atom in range(count):
        atom_of[atoms[starts[atom]]] = atom
    _take_out_anchor_blocks(partition, order, payloads)

    anchors, total = integers(2), 0.0
    for anchor in range(2):
        own = atoms[starts[atom_of[order[anchor]]] : starts[atom_of[order[anchor]] + 1]]
        if anchor == 0 or splitting:
            block, chance = open_block(partition, own, goal.payloads[anchor] if goal.forced else NOWHERE, rng)
        else:
            pick_up(partition, own)
            offer(partition, anchors[0])
            block, chance = settle(partition, anchors[0], rng)
        anchors[anchor], total = block, total + chance
        if not total > floor:
            return -np.inf
        if goal.forced:
            goal.block[goal.label[order[anchor]]] = block

    guests = np.zeros(len(partition.blocks.size), np.int32)  # items from the anchors' old blocks
    for leaders in (True, False):
        for item in order[2:]:
            if (atom_of[item] >= 0) != leaders or (atom_of[item] == outside and not context.near[item]):
                continue
            forced = (goal.block[goal.label[item]] or NEW) if goal.forced else NOWHERE
            home, size = label[item], 1
            if atom_of[item] == outside:
                # The last original member stays, or two paths could give one partition.
                if partition.blocks.size[home] - guests[home] == 1 and (guests[home] or has_payloads(partition)):
                    if goal.forced and forced != home:
                        return -np.inf
                    continue
                way_back = pick_up_one(partition, item)
                forced = way_back if forced == home else forced
                offer(partition, way_back)
                _offer_choices(partition, anchors, False)
                size = 0
            elif leaders:
                size = starts[atom_of[item] + 1] - starts[atom_of[item]]
                pick_up(partition, atoms[starts[atom_of[item]] : starts[atom_of[item] + 1]])
                _offer_choices(partition, anchors, context.near[item] != 0)
            else:
                guests[home] -= 1
                pick_up_one(partition, item)
                _offer_choices(partition, anchors, context.near[item] != 0)
            block, chance = settle(partition, forced, rng)
            guests[block], total = guests[block] + size, total + chance
            if not total > floor:
                return -np.inf
            if goal.forced:
                goal.block[goal.label[item]] = block
    return total


@helper
def _draw_context(partition: Partition, rng: np.random.Generator) -> Context:
    """The order is empty if no pair of anchors turns up."""
    past, order, near = partition.history.labels, integers(partition.items), integers(partition.items)
    for _ in range(_TRIES_FOR_A_PAIR if len(past) else 0):
        apart, together = random_below(len(past), rng), random_below(len(past), rng)
        i = random_below(partition.items, rng)
        companions = past_block(partition, together, past[together, i])
        j = companions[random_below(len(companions), rng)]
        if past[apart, i] != past[apart, j]:
            break
    else:
        return Context(0, 0, order[:0], near)

    listed, mark, count = partition.marks[1], fresh_mark(partition), 2
    order[0], order[1], listed[i], listed[j] = i, j, mark, mark
    for source in range(5):
        anchor = j if source % 2 else i
        if source < 3:
            row = apart if source < 2 else together
            items = past_block(partition, row, past[row, anchor])
        else:
            items = integers(partition.blocks.size[partition.label[anchor]])
            members(partition, partition.label[anchor], items)
        for item in items:
            if listed[item] != mark:
                order[count], listed[item], near[item] = item, mark, source < 3
                count += 1
    shuffle(order[2:count], rng)
    return Context(apart, together, order[:count], near)


def reconfigure(partition: Partition, rng: np.random.Generator) -> None:
    context = _draw_context(partition, rng)
    if len(context.order) == 0:
        return
    goal = present_as_goal(partition, context.order)
    threshold = log_target(partition) + log_uniform(rng)
    begin(partition)
    forward = run_pass(partition, context, no_goal(), goal.payloads, -np.inf, rng)
    # The reverse pass must be at least this likely.
    needed = threshold - log_target(partition) + forward
    accepted = forward > -np.inf and needed < 0
    if accepted:
        begin(partition)
        accepted = run_pass(partition, context, goal, integers(2), needed, rng) > needed
        undo(partition)
    conclude(partition, accepted)
