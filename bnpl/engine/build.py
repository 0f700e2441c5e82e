"""Allocate the structs of a chain for a bound model."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bnpl.binding.bound import BoundModel, BoundPartition
from bnpl.binding.tables import BoundTable
from bnpl.binding.tables import Term as BoundTerm
from bnpl.binding.tape import Tape
from bnpl.compiler.plan import law_of
from bnpl.data.arrays import nonzero
from bnpl.domains import OPEN_UNIT
from bnpl.engine import counts
from bnpl.engine.build_tables import block_table, fork_table, new_term, sparse_table, table_units
from bnpl.engine.cells import family_units
from bnpl.engine.listing import ListedTerm, list_by_item, listing_units
from bnpl.engine.prior import prior_units
from bnpl.engine.scalars import LINEAR, LOGARITHMIC, LOGISTIC
from bnpl.engine.state import (
    JOURNAL_DEPTH,
    NO_CLASS,
    Blocks,
    Chain,
    CountEntries,
    Counts,
    ForkTerm,
    Gaps,
    History,
    Known,
    Ledger,
    Partition,
    Prior,
    Scalars,
    Term,
)
from bnpl.engine.trees.build import fork_term, new_tree, tree_units
from bnpl.engine.trees.cells import fork_unit
from bnpl.native.structs import ints, longs
from bnpl.native.units import Unit
from bnpl.native.vectors import padded
from bnpl.syntax.walk import mentions

MARK_ROWS, SCRATCH_ROWS = 4, 1


def empty_history(items: int) -> History:
    return History(labels=ints(0, items), members=ints(0, items), starts=ints(0, 1))


class Blueprint:
    """What all chains of a model share."""

    def __init__(self, model: BoundModel) -> None:
        self.model = model
        # A row of labels holds all partitions end to end, then the parents of all trees.
        firsts = np.cumsum([0, *(math.prod(each.shape) for each in model.structures.values())])
        self.first_item, self.row_length = dict(zip(model.structures, map(int, firsts))), int(firsts[-1])
        self.items = sum(each.items for each in model.partitions.values())
        terms = [(table, term) for table in model.tables for term in table.terms]
        self.gaps = [each for table, term in terms for each in table.gaps if each.cell_map == term.cell_map]
        self.scalar_names = [name for name, each in model.scalars.items() for _ in range(math.prod(each.shape))]
        self.exposures = np.concatenate([np.zeros(0), *(each.exposures for each in model.counts)])

        self.tape = tape = Tape()
        parameters = model.parameters({name: tape.hold(np.zeros(each.shape)) for name, each in model.scalars.items()})
        self.density_register = int(tape.hold(parameters.log_density).registers)
        self.structure_registers = {name: tape.hold(each).registers for name, each in parameters.structures.items()}
        self.table_registers = [tape.hold(each).registers for each in parameters.tables]

    @cached_property
    def terms(self) -> list[list[ListedTerm]]:
        """By table. They are larger than the data, so they are made only for sampling."""
        return [[self._listed(term, table) for term in table.terms] for table in self.model.tables]

    def forget_terms(self) -> None:
        vars(self).pop("terms", None)

    def _listed(self, term: BoundTerm, table: BoundTable) -> ListedTerm:
        if term.cell_map.tree:
            items = self.model.trees[term.cell_map.tree].items
            return list_by_item(term, table, dict.fromkeys(term.cell_map.slots, 0), items)
        return list_by_item(term, table, self.first_item, self.items)

    def units(self) -> list[Unit]:
        """The compiled code that is particular to this model's families and structures."""
        found = listing_units()
        found += [each for partition in self.model.partitions.values() for each in prior_units(partition.prior)]
        for table in self.model.tables:
            found += [each for each in table_units(table) if each]
            found += [each for each in [family_units(table.family).update_gaps] if each and table.gaps]
            found += [fork_unit(table.family)] if table.layout.tree else []
        return found + (tree_units() if self.model.trees else []) + ([counts.UPDATE] if self.model.counts else [])

    def part(self, name: str) -> slice:
        """Where a structure lies in a row of labels."""
        return slice(self.first_item[name], self.first_item[name] + math.prod(self.model.structures[name].shape))

    def chain(self, room: Mapping[str, int], sparse_cells: Mapping[int, int]) -> Chain:
        """A chain with this many slots for each partition, the hand included, and this many forks for each tree.

        The tables at the places in `sparse_cells` are sparse, with room for that many cells.
        """
        slots = {name: room[name] for name in self.model.partitions}
        ledger = Ledger(
            target=0.0,
            work=0,
            tried=0,
            accepted=0,
            clock=0,
            depth=0,
            opened_at=longs(JOURNAL_DEPTH),
            saved_target=np.zeros(JOURNAL_DEPTH),
        )
        label = ints(self.items)
        blocks = {
            name: Blocks(
                count=0,
                order=ints(count - 1),
                position=ints(count),
                size=ints(count),
                changed_at=longs(count),
                number=number,
                items=self.model.partitions[name].items,
            )
            for number, (name, count) in enumerate(slots.items())
        }
        tables, terms, gaps, entries = [], [], [], []
        fork_terms: dict[str, list[ForkTerm]] = {name: [] for name in self.model.trees}
        for bound, listed, registers in zip(self.model.tables, self.terms, self.table_registers):
            if name := bound.layout.tree:
                tree = self.model.trees[name]
                leaves = slots[tree.plan.partition] if tree.plan.partition else tree.items + 1
                tables.append(fork_table(bound, registers, leaves + room[name], self._is_fixed(bound), ledger))
                fork_terms[name].append(fork_term(listed[0], tables[-1], leaves, fork_unit(bound.family)))
                continue
            if cells := sparse_cells.get(len(tables)):
                tables.append(sparse_table(bound, registers, blocks, cells, self._is_fixed(bound), ledger))
            else:
                tables.append(block_table(bound, registers, slots, self._is_fixed(bound), ledger))
            lookup_start = 0
            for each in listed:
                terms.append(new_term(each, tables[-1], lookup_start, label, blocks))
                lookup_start += len(terms[-1].seen)
                gaps += _gaps(each, terms[-1], bound)
                entries += [_count_entries(each, terms[-1], len(self.exposures))] if len(each.counts) else []
        partitions = {
            name: self._partition(name, label[self.part(name)], blocks[name], terms, ledger) for name in slots
        }
        trees = []
        for name, tree in self.model.trees.items():
            over, first = partitions.get(tree.plan.partition or ""), self.first_item[name]
            trees.append(
                new_tree(tree, over, fork_terms[name], room[name], first, self.structure_registers[name], ledger)
            )
            if over:
                over.trees, over.partly_collapsed = trees[-1:], True
        return Chain(
            ledger=ledger,
            partitions=list(partitions.values()),
            trees=trees,
            tables=tables,
            terms=terms,
            gaps=gaps,
            counts=[self._counts(entries)] if entries else [],
            scalars=self._scalars(),
            constant=self._gap_constant(),
        )

    def _gap_constant(self) -> float:
        total = 0.0
        for gaps in self.gaps:
            constant = gaps.use.likelihood.statistics(np.nan_to_num(gaps.rows.values), **gaps.rows.known).constant
            total += np.broadcast_to(constant, len(gaps.rows.keys)).sum()
        return total

    def _counts(self, entries: list[CountEntries]) -> Counts:
        largest = max(
            np.nanmax(nonzero(self.model.inputs.arrays[each.array])[1], initial=0) for each in self.model.counts
        )
        with np.errstate(divide="ignore"):
            log_exposures = np.log(self.exposures)
        return Counts(
            values=np.zeros(len(self.exposures)),
            log_exposures=log_exposures,
            longest_step=2 + math.sqrt(largest),
            entries=entries,
            update=counts.UPDATE.address,
        )

    def _is_fixed(self, bound: BoundTable) -> bool:
        return not _read_by(bound) & set(self.model.scalars)

    def _partition(self, name: str, label: np.ndarray, blocks: Blocks, terms: list[Term], ledger: Ledger) -> Partition:
        bound = self.model.partitions[name]
        items, slots, classes = bound.items, len(blocks.size), bound.known.max() + 1
        own = [term for term in terms if blocks in term.slots]
        candidates = padded(4 * slots + 2 if self.model.tree_over(name) else slots + 1)
        paired = any(len(term.slots) > 1 and term.table.draw for term in own)
        known = Known(
            of_item=bound.known, placed=ints(classes), home=ints(classes), in_slot=ints(slots), in_hand=NO_CLASS
        )
        return Partition(
            items=items,
            label=label,
            blocks=blocks,
            history=empty_history(items),
            ledger=ledger,
            prior=_prior(bound, self.structure_registers[name], slots),
            known=known,
            terms=own,
            tables=list(dict.fromkeys(term.table for term in own)),
            trees=[],
            steps=bound.steps,
            first_item=self.first_item[name],
            first_member=ints(slots),
            next_member=ints(items),
            previous_member=ints(items),
            hand=ints(items),
            offered=0,
            offered_all=0,
            candidates=ints(candidates),
            candidate_slots=ints(slots + 1),
            weights=np.zeros(candidates),
            chances=np.zeros(candidates),
            chosen_chance=0.0,
            saved_count=longs(JOURNAL_DEPTH),
            saved_items=ints(JOURNAL_DEPTH, items),
            saved_at=longs(JOURNAL_DEPTH, items),
            saved_label=ints(JOURNAL_DEPTH, items),
            saved_order=ints(JOURNAL_DEPTH, slots),
            saved_blocks=longs(JOURNAL_DEPTH),
            given_base=np.zeros(slots),
            given_join=np.zeros(slots),
            given_paired=0,
            partly_collapsed=any(not term.table.draw for term in own),
            given_pair=np.zeros((slots, slots) if paired else (1, 1)),
            marks=longs(MARK_ROWS, items + slots),
            scratch=ints(SCRATCH_ROWS, items + slots),
        )

    def _scalars(self) -> Scalars:
        model, names = self.model, self.scalar_names
        supports = [model.scalars[name].distribution.support for name in names]
        scale = [LOGISTIC if each == OPEN_UNIT else LOGARITHMIC if each.low == 0 else LINEAR for each in supports]

        def moves(readers: list[set[str]]) -> np.ndarray:
            return np.array([[name in read for read in readers] for name in names]).reshape(len(names), len(readers))

        return Scalars(
            registers=self.tape.registers(),
            code=self.tape.code(),
            density_register=self.density_register,
            scale=np.array(scale),
            width=np.ones(len(names)),
            moves_structure=moves([mentions(each.plan.law) for each in model.structures.values()]),
            moves_table=moves([_read_by(table) for table in model.tables]),
        )


def _count_entries(listed: ListedTerm, term: Term, total: int) -> CountEntries:
    own = listed.term
    order = len(own.offsets) - len(own.counts) + np.argsort(own.counts, kind="stable")
    return CountEntries(
        term=term,
        start=np.r_[0, np.cumsum(np.bincount(own.counts, minlength=total))],
        items=own.items[order] + listed.shift,
        offsets=own.offsets[order],
        listed_at=listed.count_places,
        listed_count=listed.counts,
    )


def _read_by(bound: BoundTable) -> set[str]:
    table = bound.layout.table
    return mentions(*map(law_of, table.priors), *([table.factor] if table.factor else []))


def _prior(bound: BoundPartition, registers: np.ndarray, slots: int) -> Prior:
    log_open, log_block = prior_units(bound.prior)
    return Prior(
        parameters=np.zeros(len(registers)),
        registers=registers,
        limit=bound.limit,
        labelled=bound.labelled,
        urn=bound.prior.urn,
        open_memo=np.zeros(slots),
        block_memo=np.zeros((bound.limit if bound.labelled else 1, bound.items + 1)),
        log_open=log_open.address,
        log_block=log_block.address,
    )


def _gaps(listed: ListedTerm, term: Term, table: BoundTable) -> list[Gaps]:
    update = family_units(table.family).update_gaps
    return [
        Gaps(
            term=term,
            rows=each.gaps.rows.values - each.gaps.centre,
            missing=np.isnan(each.gaps.rows.values),
            items=each.items,
            keys=each.gaps.rows.keys,
            listed_at=each.listed_at,
            update=update.address,
        )
        for each in listed.gaps
        if update
    ]
