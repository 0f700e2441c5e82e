"""Undo a proposal at the cost of what it touched. Journals nest two deep."""

from bnpl.engine.membership import relabel
from bnpl.engine.state import JOURNAL_DEPTH, Partition
from bnpl.native.units import unit


@unit
def begin(partition: Partition) -> None:
    """Start to record changes. Every `begin` needs one `keep` or `undo`."""
    ledger, blocks = partition.ledger, partition.blocks
    level = ledger.depth
    if level == JOURNAL_DEPTH:
        raise RuntimeError("journals nest two deep at most")
    ledger.depth, ledger.clock = level + 1, ledger.clock + 1
    ledger.opened_at[level], ledger.saved_target[level] = ledger.clock, ledger.target
    partition.saved_count[level], partition.saved_blocks[level] = 0, blocks.count
    for position in range(len(blocks.order)):
        partition.saved_order[level, position] = blocks.order[position]
    for table in partition.tables:
        table.saved_count[level] = 0


@unit
def keep(partition: Partition) -> None:
    """Let the changes since the last `begin` stand."""
    if partition.ledger.depth == 0:
        raise RuntimeError("keep or undo has no begin")
    partition.ledger.depth -= 1


@unit
def undo(partition: Partition) -> None:
    """Return exactly to the state at the last `begin`."""
    keep(partition)
    ledger, blocks = partition.ledger, partition.blocks
    level = ledger.depth
    for entry in range(partition.saved_count[level]):
        item = partition.saved_items[level, entry]
        relabel(partition, item, partition.saved_label[level, item])
    blocks.count, ledger.target = partition.saved_blocks[level], ledger.saved_target[level]
    for position in range(len(blocks.order)):
        blocks.order[position] = partition.saved_order[level, position]
        blocks.position[blocks.order[position]] = position
    for table in partition.tables:
        for entry in range(table.saved_count[level]):
            row = table.saved_rows[level, entry]
            table.score[row] = table.saved_score[level, entry]
            for column in range(table.stats.shape[1]):
                table.stats[row, column] = table.saved_stats[level, entry, column]
        ledger.work += 2 * table.saved_count[level] * table.cost
    ledger.work += 3 * partition.saved_count[level]
