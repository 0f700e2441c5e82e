"""A partition whose blocks are the leaves. A new block's payload is its place. See `engine.tree_calls`."""

from bnpl.engine.moves import weigh_slots
from bnpl.engine.state import OUT, Partition, Tree
from bnpl.engine.trees import hand
from bnpl.engine.trees.prior import log_gain
from bnpl.engine.trees.shape import attach, detach, write
from bnpl.engine.trees.subtrees import list_places
from bnpl.native.structs import Ints
from bnpl.native.units import unit


@unit
def lift_items(tree: Tree, items: Ints, leaf: int, emptied: bool) -> int:
    hand.gather(tree, items, hand.fresh_mark(tree))
    tree.hand_leaves = 0
    if leaf != OUT:
        hand.shift(tree, leaf, -1)
    if not emptied:
        return 0
    way_back = detach(tree, leaf)
    write(tree, tree.size, leaf, 0)
    tree.ledger.target -= log_gain(tree, way_back, 1)
    return way_back


@unit
def lower_items(tree: Tree, leaf: int, candidate: int) -> None:
    if tree.size[leaf] == 0:
        tree.ledger.target += log_gain(tree, candidate, 1)
        write(tree, tree.size, leaf, 1)
        attach(tree, leaf, candidate)
    hand.shift(tree, leaf, 1)


@unit
def offer_places(partition: Partition) -> None:
    partition.offered += list_places(partition.trees[0], partition.candidates[partition.offered :])


@unit
def weigh_blocks(partition: Partition) -> None:
    hand.weigh(partition.trees[0], partition.candidates[: partition.offered], partition.weights)


@unit
def weigh_with_tree(partition: Partition) -> None:
    """To the other tables all new blocks are alike, so they weigh only one."""
    tree, count, opening = partition.trees[0], partition.offered, -1
    partition.offered = 0
    for offered in range(count):
        candidate = tree.candidates[offered] = partition.candidates[offered]
        if candidate > 0 or opening < 0:
            opening = partition.offered if candidate < 0 else opening
            partition.candidates[partition.offered] = candidate
            partition.offered += 1
    weigh_slots(partition)
    distinct = 0
    for offered in range(count):
        own = tree.candidates[offered] > 0 or distinct == opening
        tree.weights[offered], distinct = partition.weights[distinct if own else opening], distinct + own
    for offered in range(count):
        partition.candidates[offered], partition.weights[offered] = tree.candidates[offered], tree.weights[offered]
    partition.offered = count
    weigh_blocks(partition)
