"""The loops over cells, compiled once for each family."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from bnpl.engine.state import ADDRESS, ALWAYS, CLASH, KEY, STRIDE, Gaps, Table, Term
from bnpl.families import Family
from bnpl.native.structs import Floats, Ints
from bnpl.native.units import Unit, by_address, helper, inline


@by_address
def weigh_pieces(address: int, table: Table, slots: Ints, count: int, weights: Floats) -> None:
    """Add to each weight what the table's score would gain with the hand in that slot."""


@by_address
def shift_pieces(address: int, table: Table, slot: int, sign: float) -> None:
    """Add the hand's pieces to the cells of a slot, or subtract them."""


@by_address
def rescore_cells(address: int, table: Table) -> float:
    """Score every cell afresh and give the total. The running target is left alone."""
    raise NotImplementedError


@by_address
def draw_cell(address: int, table: Table, row: int, rng: np.random.Generator) -> None:
    """Draw the parameters of one row into `table.natural`."""


@by_address
def update_gaps(address: int, gaps: Gaps, rng: np.random.Generator, redraw: bool) -> None:
    """Redraw the missing values, or else only write the rows' statistics into their entries."""


class FamilyUnits(NamedTuple):
    weigh: Unit
    shift: Unit
    rescore: Unit
    draw: Unit
    update_gaps: Unit | None


# Marks an index that cannot be negative, which saves Numba's check for that.
place: Any = np.uint64


@helper
def save_row(table: Table, row: int) -> None:
    ledger = table.ledger
    for level in range(ledger.depth):
        if table.saved_at[level, row] != ledger.opened_at[level]:
            table.saved_at[level, row] = ledger.opened_at[level]
            entry = table.saved_count[level]
            table.saved_count[level] = entry + 1
            table.saved_rows[level, entry] = row
            table.saved_score[level, entry] = table.score[row]
            for column in range(table.stats.shape[1]):
                table.saved_stats[level, entry, column] = table.stats[row, column]


@inline
def address_of(term: Term, items: Ints) -> int:
    address = 0
    for slot in range(len(items)):
        address += term.label[items[slot]] * term.strides[slot]
    return address


def _jitable(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return register_jitable(error_model="numpy", **options)(function)


@cache
def family_units(family: Family) -> FamilyUnits:
    log_marginal = _jitable(family.native_log_marginal or family.log_marginal, forceinline=True)
    draw_parameters = _jitable(family.draw)
    # A width that is known here lets the compiler unroll the loops over statistics.
    fixed_width = family.width if isinstance(family.width, int) else 0

    def weigh(table: Table, slots: Ints, count: int, weights: Floats) -> None:
        stats, score, lookup, summed = table.stats, table.score, table.lookup, table.summed
        prior_of, priors, memo = table.prior_of, table.priors, table.memo
        pieces, places = table.piece_stats, table.piece_places
        merged_stats, merged_rows, merged_at = table.merged_stats, table.merged_rows, table.merged_at
        width = fixed_width or stats.shape[1]
        for candidate in range(count):
            slot, gain, merged = slots[candidate], 0.0, 0
            for piece in range(table.pieces):
                first_row = lookup[place(places[piece, ADDRESS] + slot * places[piece, STRIDE])]
                if first_row < 0:
                    continue
                row = place(first_row + places[piece, KEY])
                if places[piece, CLASH] == slot or places[piece, CLASH] == ALWAYS:
                    if merged_at[row] < 0:
                        merged_at[row], merged_rows[merged] = merged, row
                        for column in range(width):
                            merged_stats[merged, column] = stats[row, column]
                        merged += 1
                    for column in range(width):
                        merged_stats[place(merged_at[row]), column] += pieces[piece, column]
                    continue
                for column in range(width):
                    summed[column] = stats[row, column] + pieces[piece, column]
                prior = place(prior_of[row])
                gain += log_marginal(summed, priors[prior], memo[prior]) - score[row]
            for entry in range(merged):
                row = place(merged_rows[entry])
                merged_at[row], prior = -1, place(prior_of[row])
                gain += log_marginal(merged_stats[entry], priors[prior], memo[prior]) - score[row]
            weights[candidate] += gain
        table.ledger.work += count * (table.pieces + 2) * table.cost

    def shift(table: Table, slot: int, sign: float) -> None:
        stats, score, lookup, summed = table.stats, table.score, table.lookup, table.summed
        pieces, places, ledger = table.piece_stats, table.piece_places, table.ledger
        width = fixed_width or stats.shape[1]
        gain = 0.0
        for piece in range(table.pieces):
            first_row = lookup[place(places[piece, ADDRESS] + slot * places[piece, STRIDE])]
            if first_row < 0:
                continue
            row = place(first_row + places[piece, KEY])
            if ledger.depth and table.saved_at[ledger.depth - 1, row] != ledger.opened_at[ledger.depth - 1]:
                save_row(table, first_row + places[piece, KEY])
            # A cell that empties is set to zero, so that no rounding error outlives its block.
            occupied = stats[row, 0] + sign * pieces[piece, 0] > 0.25
            for column in range(width):
                value = stats[row, column] + sign * pieces[piece, column] if occupied else 0.0
                stats[row, column] = summed[column] = value
            prior = place(table.prior_of[row])
            new = log_marginal(summed, table.priors[prior], table.memo[prior]) if occupied else 0.0
            gain += new - score[row]
            score[row] = new
        ledger.target += gain
        ledger.work += 2 * table.pieces * table.cost

    def rescore(table: Table) -> float:
        total = 0.0
        for row in range(len(table.score)):
            if table.stats[row, 0] > 0.25:
                for column in range(table.stats.shape[1]):
                    table.summed[column] = table.stats[row, column]
                prior = table.prior_of[row]
                table.score[row] = log_marginal(table.summed, table.priors[prior], table.memo[prior])
                total += table.score[row]
                table.ledger.work += 20 * table.cost
        return total

    def draw(table: Table, row: int, rng: np.random.Generator) -> None:
        draw_parameters(table.stats[row], table.priors[table.prior_of[row]], rng, table.natural[row])

    functions = (weigh, shift, rescore, draw, _gap_updater(family, log_marginal))
    return FamilyUnits(*(function and _unit_of(family, function) for function in functions))  # type: ignore[arg-type]


def _unit_of(family: Family, function: Callable[..., Any]) -> Unit:
    # Compiled functions of one name and signature would silently share their code.
    function.__qualname__ = f"{function.__name__}_{family.log_marginal.__module__.rpartition('.')[2]}"
    return Unit(function, source=family.log_marginal)


def _gap_updater(family: Family, log_marginal: Callable[..., Any]) -> Callable[..., None] | None:
    if not family.imputation:
        return None
    restate, redraw_row = _jitable(family.imputation.restate), _jitable(family.imputation.redraw)

    def impute(gaps: Gaps, rng: np.random.Generator, redraw: bool) -> None:
        term, table = gaps.term, gaps.term.table
        own, width = table.summed, table.stats.shape[1]
        for gap in range(len(gaps.rows)):
            restate(gaps.rows[gap], own)
            if redraw:
                row = table.lookup[term.lookup_start + address_of(term, gaps.items[gap])] + gaps.keys[gap]
                stats, prior = table.stats[row], table.prior_of[row]
                for column in range(width):
                    stats[column] -= own[column]
                redraw_row(stats, table.priors[prior], gaps.rows[gap], gaps.missing[gap], rng)
                restate(gaps.rows[gap], own)
                for column in range(width):
                    stats[column] += own[column]
                    table.merged_stats[0, column] = stats[column]
                score = log_marginal(table.merged_stats[0], table.priors[prior], table.memo[prior])
                table.ledger.target += score - table.score[row]
                table.ledger.work += 50 * table.cost
                table.score[row] = score
            for first in gaps.listed_at[gap]:
                for column in range(width if first >= 0 else 0):
                    term.amounts[first + column] = own[column]

    return impute
