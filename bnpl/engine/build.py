"""Allocate the structs of a chain for a bound model."""

import math
from collections.abc import Mapping

import numpy as np

from bnpl.binding.bound import BoundModel, BoundPartition
from bnpl.binding.tables import BoundTable
from bnpl.binding.tables import Term as BoundTerm
from bnpl.binding.tape import Tape
from bnpl.compiler.plan import law_of
from bnpl.data.arrays import nonzero
from bnpl.domains import OPEN_UNIT
from bnpl.engine import counts
from bnpl.engine.cells import family_units
from bnpl.engine.listing import ListedTerm, list_by_item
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
    Table,
    Term,
)
from bnpl.engine.trees.build import fork_term, new_tree, tree_units
from bnpl.engine.trees.cells import fork_unit
from bnpl.errors import BnplError
from bnpl.native.units import Unit
from bnpl.syntax.walk import mentions

MAX_TABLE_SIZE = 400_000_000
MARK_ROWS, SCRATCH_ROWS = 4, 1

_MEMO_SIZE = 2**19


def _ints(*shape: int, fill: int = 0) -> np.ndarray:
    return np.full(shape, fill, np.int32) if fill else np.zeros(shape, np.int32)


def _longs(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.int64)


def empty_history(items: int) -> History:
    return History(labels=_ints(0, items), members=_ints(0, items), starts=_ints(0, 1))


class Blueprint:
    """What all chains of a model share."""

    def __init__(self, model: BoundModel) -> None:
        self.model = model
        # A row of labels holds all partitions end to end, then the parents of all trees.
        firsts = np.cumsum([0, *(math.prod(each.shape) for each in model.structures.values())])
        self.first_item, self.row_length = dict(zip(model.structures, map(int, firsts))), int(firsts[-1])
        self.items = sum(each.items for each in model.partitions.values())
        self.terms = [[self._listed(term, table) for term in table.terms] for table in model.tables]
        self.gaps = [each.gaps for terms in self.terms for term in terms for each in term.gaps]
        self.scalar_names = [name for name, each in model.scalars.items() for _ in range(math.prod(each.shape))]
        self.exposures = np.concatenate([np.zeros(0), *(each.exposures for each in model.counts)])

        self.tape = tape = Tape()
        parameters = model.parameters({name: tape.hold(np.zeros(each.shape)) for name, each in model.scalars.items()})
        self.density_register = int(tape.hold(parameters.log_density).registers)
        self.structure_registers = {name: tape.hold(each).registers for name, each in parameters.structures.items()}
        self.table_registers = [tape.hold(each).registers for each in parameters.tables]

    def _listed(self, term: BoundTerm, table: BoundTable) -> ListedTerm:
        if term.cell_map.tree:
            items = self.model.trees[term.cell_map.tree].items
            return list_by_item(term, table, dict.fromkeys(term.cell_map.slots, 0), items)
        return list_by_item(term, table, self.first_item, self.items)

    def units(self) -> list[Unit]:
        """The compiled code that is particular to this model's families and structures."""
        found = [each for partition in self.model.partitions.values() for each in prior_units(partition.prior)]
        for table in self.model.tables:
            found += [each for each in _table_units(table).values() if each]
            found += [each for each in [family_units(table.family).update_gaps] if each and table.gaps]
            found += [fork_unit(table.family)] if table.layout.tree else []
        return found + (tree_units() if self.model.trees else []) + ([counts.UPDATE] if self.model.counts else [])

    def part(self, name: str) -> slice:
        """Where a structure lies in a row of labels."""
        return slice(self.first_item[name], self.first_item[name] + math.prod(self.model.structures[name].shape))

    def chain(self, room: Mapping[str, int]) -> Chain:
        """A chain with this many slots for each partition, the hand included, and this many forks for each tree."""
        slots = {name: room[name] for name in self.model.partitions}
        ledger = Ledger(
            target=0.0,
            work=0,
            tried=0,
            accepted=0,
            clock=0,
            depth=0,
            opened_at=_longs(JOURNAL_DEPTH),
            saved_target=np.zeros(JOURNAL_DEPTH),
        )
        label = _ints(self.items)
        blocks = {
            name: Blocks(
                count=0,
                order=_ints(count - 1),
                position=_ints(count),
                size=_ints(count),
                changed_at=_longs(count),
                number=number,
            )
            for number, (name, count) in enumerate(slots.items())
        }
        tables, terms, gaps, entries = [], [], [], []
        fork_terms: dict[str, list[ForkTerm]] = {name: [] for name in self.model.trees}
        for bound, listed, registers in zip(self.model.tables, self.terms, self.table_registers):
            if name := bound.layout.tree:
                tree = self.model.trees[name]
                leaves = slots[tree.plan.partition] if tree.plan.partition else tree.items + 1
                tables.append(self._fork_table(bound, registers, leaves + room[name], ledger))
                fork_terms[name].append(fork_term(listed[0], tables[-1], leaves, fork_unit(bound.family)))
                continue
            tables.append(self._block_table(bound, registers, slots, ledger))
            lookup_start = 0
            for each in listed:
                terms.append(_term(each, tables[-1], lookup_start, label, blocks))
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

    def _fork_table(self, bound: BoundTable, registers: np.ndarray, cells: int, ledger: Ledger) -> Table:
        if cells * bound.layout.keys * bound.width > MAX_TABLE_SIZE:
            raise BnplError(
                f"room for {cells:,} forks of '{bound.layout.tree}' would take more than {MAX_TABLE_SIZE:,} "
                "statistics; favour nodes with fewer children"
            )
        return self._table(bound, registers, np.tile(bound.layout.prior_of_key(), cells), ledger)

    def _block_table(self, bound: BoundTable, registers: np.ndarray, slots: Mapping[str, int], ledger: Ledger) -> Table:
        layout, width = bound.layout, bound.width
        shapes = [[slots[name] for name in term.cell_map.slots] for term in bound.terms]
        if max(map(math.prod, shapes)) * layout.keys * width > MAX_TABLE_SIZE:
            blocks = ", ".join(
                f"{slots[name] - 1:,} blocks of '{name}'" for name in dict.fromkeys(bound.terms[0].cell_map.slots)
            )
            raise BnplError(
                f"room for {blocks} would take more than {MAX_TABLE_SIZE:,} statistics; favour fewer blocks"
            )
        cells = np.concatenate([term.cell_map.all_cells(shape).ravel() for term, shape in zip(bound.terms, shapes)])
        prior_of = layout.prior_of_cell([slots[name] for name in layout.partitions], first_label=1)
        pieces = 1 + layout.keys * sum(map(_combinations, shapes))
        cell_map = bound.terms[0].cell_map
        direct = (
            len(bound.terms) == 1
            and not cell_map.conditions
            and len(cell_map.unordered) == cell_map.mirrored
            and all(cell_map.slots.count(name) <= 2 for name in cell_map.slots)
        )
        most = max(slots.values(), default=1)
        sparse_matrix = direct and len(cell_map.slots) == 2 and bound.terms[0].background is not None
        blanks = 2 * max(shapes[0]) * layout.keys if sparse_matrix else 0
        table = self._table(bound, registers, prior_of, ledger, pieces, most, blanks)
        table.lookup, table.direct = np.where(cells < 0, -1, cells * layout.keys), direct
        return table

    def _table(
        self,
        bound: BoundTable,
        registers: np.ndarray,
        prior_of: np.ndarray,
        ledger: Ledger,
        pieces: int = 0,
        most: int = 0,
        blanks: int = 0,
    ) -> Table:
        """With room for so many pieces, slots of one partition, and blank pieces."""
        layout, width, rows = bound.layout, bound.width, len(prior_of)
        units = {name: each.address if each else 0 for name, each in _table_units(bound).items()}
        fixed = not _read_by(bound) & set(self.model.scalars)
        memo_length = np.clip(_MEMO_SIZE // max(1, len(registers) * bound.memos), 8, 2**16 if fixed else 64)
        return Table(
            ledger=ledger,
            stats=np.zeros((rows, width)),
            score=np.zeros(rows),
            prior_of=prior_of,
            priors=np.zeros(registers.shape),
            memo=np.full((len(registers), bound.memos, memo_length), np.nan),
            prior_registers=registers,
            lookup=_ints(0),
            keys=layout.keys,
            direct=False,
            fixed=fixed,
            cost=bound.family.cost * max(1, width // 3),
            pieces=0,
            piece_stats=np.zeros((pieces, width)),
            piece_places=_longs(pieces, 6),
            summed=np.zeros(width),
            merged_stats=np.zeros((pieces, width)),
            merged_rows=_longs(pieces),
            merged_at=_ints(rows, fill=-1),
            first_clashing=_ints(most, fill=-1),
            next_clashing=_ints(pieces),
            blank_gains=np.zeros((blanks, most)),
            blank_since=_longs(blanks),
            last_weighed=0,
            stale=_ints(2, most + 1),
            new_gains=np.zeros(most + 1),
            saved_count=_longs(JOURNAL_DEPTH),
            saved_rows=_longs(JOURNAL_DEPTH, rows),
            saved_at=_longs(JOURNAL_DEPTH, rows),
            saved_stats=np.zeros((JOURNAL_DEPTH, rows, width)),
            saved_score=np.zeros((JOURNAL_DEPTH, rows)),
            natural=np.zeros((rows, width)),
            drawn_at=_longs(rows),
            weigh=units["weigh"],
            shift=units["shift"],
            rescore=units["rescore"],
            draw=units["draw"],
        )

    def _partition(self, name: str, label: np.ndarray, blocks: Blocks, terms: list[Term], ledger: Ledger) -> Partition:
        bound = self.model.partitions[name]
        items, slots, classes = bound.items, len(blocks.size), bound.known.max() + 1
        own = [term for term in terms if blocks in term.slots]
        candidates = 4 * slots + 2 if self.model.tree_over(name) else slots + 1
        known = Known(
            of_item=bound.known, placed=_ints(classes), home=_ints(classes), in_slot=_ints(slots), in_hand=NO_CLASS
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
            first_member=_ints(slots),
            next_member=_ints(items),
            previous_member=_ints(items),
            hand=_ints(items),
            offered=0,
            offered_all=0,
            candidates=_ints(candidates),
            candidate_slots=_ints(slots + 1),
            weights=np.zeros(candidates),
            chances=np.zeros(candidates),
            chosen_chance=0.0,
            saved_count=_longs(JOURNAL_DEPTH),
            saved_items=_ints(JOURNAL_DEPTH, items),
            saved_at=_longs(JOURNAL_DEPTH, items),
            saved_label=_ints(JOURNAL_DEPTH, items),
            saved_order=_ints(JOURNAL_DEPTH, slots),
            saved_blocks=_longs(JOURNAL_DEPTH),
            given_base=np.zeros(slots),
            given_join=np.zeros(slots),
            given_paired=0,
            partly_collapsed=any(not term.table.draw for term in own),
            given_pair=np.zeros((slots, slots) if any(len(term.slots) > 1 for term in own) else (1, 1)),
            marks=_longs(MARK_ROWS, items + slots),
            scratch=_ints(SCRATCH_ROWS, items + slots),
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


def _table_units(bound: BoundTable) -> dict[str, Unit | None]:
    units = family_units(bound.family)
    by_block = {"weigh": units.weigh, "shift": units.shift, "draw": units.draw}
    return {"rescore": units.rescore, **(dict.fromkeys(by_block) if bound.layout.tree else by_block)}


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


def _combinations(shape: list[int]) -> int:
    """At most this many combinations of slots hold the hand."""
    return max(1, sum(math.prod(shape) // count for count in shape))


def _prior(bound: BoundPartition, registers: np.ndarray, slots: int) -> Prior:
    log_open, log_block = prior_units(bound.prior)
    return Prior(
        parameters=np.zeros(len(registers)),
        registers=registers,
        limit=bound.limit,
        labelled=bound.labelled,
        open_memo=np.zeros(slots),
        block_memo=np.zeros((bound.limit if bound.labelled else 1, bound.items + 1)),
        log_open=log_open.address,
        log_block=log_block.address,
    )


def _term(listed: ListedTerm, table: Table, lookup_start: int, label: np.ndarray, blocks: Mapping[str, Blocks]) -> Term:
    term, slots = listed.term, [blocks[name] for name in listed.term.cell_map.slots]
    shape = [len(each.size) for each in slots]
    addresses, combinations, offsets = (math.prod(shape), _combinations(shape), table.keys * table.stats.shape[1])
    return Term(
        table=table,
        label=label,
        slots=slots,
        strides=np.array([math.prod(shape[slot + 1 :]) for slot in range(len(shape))]),
        mirrored=term.cell_map.mirrored,
        lookup_start=lookup_start,
        start=listed.start,
        items=listed.items,
        offsets=listed.offsets,
        amounts=listed.amounts.copy() if listed.gaps or len(listed.counts) else listed.amounts,
        background=np.zeros(offsets) if term.background is None else term.background.ravel(),
        has_background=term.background is not None,
        gathered=np.zeros((addresses, offsets)),
        seen=_ints(addresses),
        combinations=_longs(2 * combinations + 2, 3),
        multiplicity=np.zeros(2 * combinations + 2),
        field_of=_ints(addresses),
        fields=np.zeros((combinations, offsets, max(shape, default=0))),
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
