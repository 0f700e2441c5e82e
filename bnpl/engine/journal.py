"""Undo a proposal at the cost of what it touched. Journals nest two deep."""

from bnpl.engine.membership import relabel
from bnpl.engine.sparse_cells import drop_cells
from bnpl.engine.state import JOURNAL_DEPTH, Ledger, Partition, Table, Tree
from bnpl.native.units import helper, unit


@helper
def open_level(ledger: Ledger) -> int:
    level = ledger.depth
    if level == JOURNAL_DEPTH:
        raise RuntimeError("journals nest two deep at most")
    ledger.depth, ledger.clock = level + 1, ledger.clock + 1
    ledger.opened_at[level], ledger.saved_target[level] = ledger.clock, ledger.target
    return level


@helper
def close_level(ledger: Ledger) -> int:
    if ledger.depth == 0:
        raise RuntimeError("keep or undo has no begin")
    ledger.depth -= 1
    return ledger.depth


@helper
def _restore_table(table: Table, level: int) -> None:
    for entry in range(table.saved_count[level]):
        row = table.saved_rows[level, entry]
        table.score[row] = table.saved_score[level, entry]
        if len(table.factored):
            table.factored[row] = False
        for column in range(table.stats.shape[1]):
            table.stats[row, column] = table.saved_stats[level, entry, column]
    for cells in table.sparse:
        drop_cells(cells, cells.saved_used[level])
    table.ledger.work += 2 * table.saved_count[level] * table.cost


@helper
def watch_tree(tree: Tree, level: int) -> None:
    tree.saved_count[level] = 0
    for table in tree.tables:
        table.saved_count[level] = 0


@helper
def restore_tree(tree: Tree, level: int) -> None:
    for entry in range(tree.saved_count[level]):
        tree.memory[tree.saved_places[level, entry]] = tree.saved_values[level, entry]
    for table in tree.tables:
        _restore_table(table, level)
    tree.ledger.work += tree.saved_count[level]


@unit
def begin(partition: Partition) -> None:
    """Start to record changes. Every `begin` needs one `keep` or `undo`."""
    blocks, level = partition.blocks, open_level(partition.ledger)
    partition.saved_count[level], partition.saved_blocks[level] = 0, blocks.count
    for position in range(len(blocks.order)):
        partition.saved_order[level, position] = blocks.order[position]
    for table in partition.tables:
        table.saved_count[level] = 0
        for cells in table.sparse:
            cells.saved_used[level] = cells.used
    for tree in partition.trees:
        watch_tree(tree, level)


@unit
def keep(partition: Partition) -> None:
    """Let the changes since the last `begin` stand."""
    close_level(partition.ledger)


@unit
def undo(partition: Partition) -> None:
    """Return exactly to the state at the last `begin`."""
    ledger, blocks, level = partition.ledger, partition.blocks, close_level(partition.ledger)
    for entry in range(partition.saved_count[level]):
        item = partition.saved_items[level, entry]
        relabel(partition, item, partition.saved_label[level, item])
    blocks.count, ledger.target = partition.saved_blocks[level], ledger.saved_target[level]
    for position in range(len(blocks.order)):
        blocks.order[position] = partition.saved_order[level, position]
        blocks.position[blocks.order[position]] = position
    for table in partition.tables:
        _restore_table(table, level)
    for tree in partition.trees:
        restore_tree(tree, level)
    ledger.work += 3 * partition.saved_count[level]
