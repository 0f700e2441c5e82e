"""List each entry of a term under each of its items. All chains share the result."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnpl.binding.tables import BoundTable, Gaps, Term


@dataclass(frozen=True)
class ListedGaps:
    gaps: Gaps
    items: np.ndarray
    listed_at: np.ndarray


@dataclass(frozen=True)
class ListedTerm:
    term: Term
    start: np.ndarray
    items: np.ndarray
    offsets: np.ndarray
    amounts: np.ndarray
    gaps: tuple[ListedGaps, ...]
    shift: np.ndarray  # the number of the first item, for each slot
    count_places: np.ndarray  # where the amounts are sampled counts,
    counts: np.ndarray  # and which


def list_by_item(term: Term, table: BoundTable, first_item: Mapping[str, int], total_items: int) -> ListedTerm:
    """Entries that have no item go under an extra one, number `total_items`."""
    shift = np.array([first_item[name] for name in term.cell_map.slots], np.int32)
    gaps = [each for each in table.gaps if each.cell_map == term.cell_map]
    # A row with a gap gets an entry for every statistic; the chain fills in the amounts.
    gap_offsets = [(each.rows.keys[:, None] * table.width + np.arange(table.width)).ravel() for each in gaps]
    items = np.concatenate([term.items, *(np.repeat(each.rows.items, table.width, axis=0) for each in gaps)]) + shift
    offsets = np.concatenate([term.offsets, *gap_offsets]).astype(np.int32)
    amounts = np.concatenate([term.amounts, np.zeros(len(offsets) - len(term.offsets))])

    owners = items.T.copy() if len(shift) else np.full((1, len(items)), total_items, np.int32)
    for slot in range(1, len(owners)):
        owners[slot, (items[:, :slot] == items[:, slot : slot + 1]).any(axis=1)] = total_items + 1
    order = np.argsort(owners.ravel(), kind="stable")
    start = np.r_[0, np.cumsum(np.bincount(owners.ravel(), minlength=total_items + 2))][:-1]
    entries = order[: start[-1]] % max(len(items), 1)

    listed_gaps = []
    if gaps:
        places = np.argsort(order).reshape(owners.shape)
        places[places >= start[-1]] = -1
        first = len(term.offsets)
        for each in gaps:
            leads = first + table.width * np.arange(len(each.rows.keys))
            listed_gaps.append(ListedGaps(each, items[leads], places[:, leads].T))
            first += table.width * len(leads)
    first_count = len(term.offsets) - len(term.counts)
    count_places = np.flatnonzero((first_count <= entries) & (entries < len(term.offsets)))
    counts = term.counts[entries[count_places] - first_count]
    listed = items[entries], offsets[entries], amounts[entries]
    return ListedTerm(term, start, *listed, tuple(listed_gaps), shift, count_places, counts)
