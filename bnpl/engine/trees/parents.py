"""Trees to and from draws: `2 N - 1` parents, leaves first, with -1 for the root and for unused nodes."""

from bnpl.engine.state import HAND, INNER_NODES, OUT, ROOT, Tree
from bnpl.engine.trees.blocks import lift_items, lower_items
from bnpl.engine.trees.prior import log_prior
from bnpl.engine.trees.shape import add_child, leaf_count
from bnpl.native.structs import Ints
from bnpl.native.units import unit


@unit
def clear(tree: Tree) -> None:
    """Empty the tree. The running target is left alone."""
    tree.memory.fill(0)
    for position in range(len(tree.inner)):
        tree.inner[position], tree.inner_position[tree.slots + position] = tree.slots + position, position
    for position in range(len(tree.free_forks)):
        tree.free_forks[position] = tree.slots + position


@unit
def plant(tree: Tree, labels: Ints) -> None:
    """Give the tree its shape from a row of labels. A partition's items must be out, to be seated after."""
    parents, ledger = labels[tree.first_item : tree.first_item + 2 * tree.items - 1], tree.ledger
    ledger.target -= log_prior(tree)
    for table in tree.tables:
        for row in range(len(table.score)):
            ledger.target -= table.score[row]
        table.stats.fill(0.0)
        table.score.fill(0.0)
    clear(tree)
    shift, root = tree.slots - tree.items, 1
    for position in range(len(parents)):
        if parents[position] >= 0:
            add_child(tree, parents[position] + shift, position + (1 if position < tree.items else shift))
            tree.totals[INNER_NODES] = max(tree.totals[INNER_NODES], parents[position] - tree.items + 1)
    for leaf in range(1, tree.slots):
        node = leaf if leaf == 1 or tree.parent[leaf] else 0
        while node:
            tree.size[node], root, node = tree.size[node] + 1, node, tree.parent[node]
    tree.totals[ROOT] = root
    ledger.target += log_prior(tree)
    if tree.over_items:
        tree.label.fill(OUT)
        for item in range(tree.items):
            tree.label[item], tree.stack[0] = HAND, item
            lift_items(tree, tree.stack[:1], OUT, False)
            lower_items(tree, item + 1, item + 1)
            tree.label[item] = item + 1


@unit
def describe(tree: Tree, renamed: Ints, labels: Ints) -> None:
    """Inner nodes are numbered as they are first met on the way up from leaf 0, 1, 2, ..."""
    parents, in_order, number = labels[tree.first_item : tree.first_item + 2 * tree.items - 1], tree.stack, tree.path
    parents.fill(-1)
    number.fill(-1)
    for leaf in tree.leaves[: leaf_count(tree)]:
        number[leaf] = leaf - 1 if tree.over_items else renamed[leaf]
        in_order[number[leaf]] = leaf
    unused = tree.items
    for node in in_order[: leaf_count(tree)]:
        while tree.parent[node] and parents[number[node]] < 0:
            if number[tree.parent[node]] < 0:
                number[tree.parent[node]], unused = unused, unused + 1
            parents[number[node]], node = number[tree.parent[node]], tree.parent[node]
