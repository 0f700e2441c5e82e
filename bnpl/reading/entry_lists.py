"""From listed entries to an array: repeats, directions and weights meet what the model expects."""

import math
from collections.abc import Callable

import numpy as np

from bnpl.data.arrays import MAX_DENSE, Coordinates, DataArray, from_places, sparse
from bnpl.data.edges import swapped
from bnpl.errors import BnplError, plural
from bnpl.reading.declared import Declared
from bnpl.reading.options import ReadOptions
from bnpl.reading.pieces import Piece

_MERGES = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}
_DECIDE = "say how to join them with --merge sum, mean, max or min"


class EntryList:
    """`describe` writes an entry with the user's names."""

    def __init__(
        self,
        piece: Piece,
        at: Coordinates,
        shape: tuple[int, ...],
        pair: tuple[int, int] | None,
        declared: Declared,
        options: ReadOptions,
        describe: Callable[[tuple[int, ...]], str],
        notes: list[str],
    ) -> None:
        self.piece, self.shape, self.pair, self.declared, self.options = piece, shape, pair, declared, options
        self.describe, self.notes = describe, notes
        if math.prod(shape) >= 2**62:
            raise BnplError(f"an array of shape {shape} is too large")
        self.places, self.values = np.ravel_multi_index(at, shape), np.asarray(piece.values)

    def array(self) -> DataArray:
        undirected = bool(self.declared.symmetric)
        if self.declared.binary:
            self._weights_to_links()
        if self.pair and self.piece.directed is False:
            self.places = np.minimum(self.places, self._mirrors())
        self._join_repeats()
        if self.pair and undirected:
            self._join_directions()
        elif self.pair and self.piece.directed is False:
            self._note("is undirected, so each edge gives an arc in both directions")
        if self.pair and (undirected or self.piece.directed is False):
            mirrors = self._mirrors()
            apart = mirrors != self.places
            self.places, self.values = np.r_[self.places, mirrors[apart]], np.r_[self.values, self.values[apart]]
        if self.declared.binary:
            self.values = np.sign(self.values)
        return self._filled()

    def _note(self, text: str) -> None:
        self.notes.append(f"{self.piece.origin} {text}")

    def _named(self, place: int | np.integer) -> str:
        return self.describe(tuple(map(int, np.unravel_index(place, self.shape))))

    def _mirrors(self) -> np.ndarray:
        assert self.pair
        return np.ravel_multi_index(swapped(np.unravel_index(self.places, self.shape), self.pair), self.shape)

    def _weights_to_links(self) -> None:
        odd = ~np.isin(self.values, (0, 1)) & ~np.isnan(self.values)
        if odd.any() and ((self.values < 0).any() or self.options.absent == "missing"):
            raise BnplError(
                f"{self.piece.origin} gives {self._named(self.places[odd.argmax()])} the value "
                f"{self.values[odd.argmax()]:g}, but '{self.declared.name}' is 0 or 1; recode the values, choose a "
                "model for them, or leave their column out with FILE:SOURCE,TARGET"
            )
        if odd.any():
            self._note(f"has weights, but '{self.declared.name}' is 0 or 1; each positive weight is one link")
            self.values = np.sign(self.values)

    def _merge(self, how: str) -> None:
        order = np.argsort(self.places, kind="stable")
        places, values = self.places[order], self.values[order]
        starts = np.flatnonzero(np.diff(places, prepend=-1))
        merged = _MERGES[how].reduceat(values, starts) if len(starts) else values
        self.places = places[starts]
        self.values = merged / np.diff(starts, append=len(places)) if how == "mean" else merged

    def _join_repeats(self) -> None:
        ordered = np.sort(self.places)
        repeated = ordered[1:][np.diff(ordered) == 0]
        if not len(repeated):
            return
        how, example = self.options.merge, self._named(repeated[0])
        if not how and self.piece.weighted and not self._repeats_agree():
            raise BnplError(f"{self.piece.origin} lists {example} more than once, with values; {_DECIDE}")
        if not how:
            how = "max" if self.declared.binary else "sum"
            reading = "each counts once" if self.declared.binary else "they add up"
            self._note(f"has {plural(len(repeated), 'repeated row')}, such as {example}; {reading}")
        self._merge(how)

    def _repeats_agree(self) -> bool:
        """Links that are listed twice leave no doubt."""
        return self.declared.binary and bool((self.values == 1).all())

    def _join_directions(self) -> None:
        mirrors = self._mirrors()
        if not self.piece.directed and np.diff(np.sort(np.minimum(self.places, mirrors))).all():
            return  # each pair is listed once
        reverse = sparse(self.shape, np.unravel_index(mirrors, self.shape), np.arange(1.0, len(mirrors) + 1))
        partner = reverse[np.unravel_index(self.places, self.shape)].astype(np.int64) - 1
        apart = mirrors != self.places
        both, one_way = apart & (partner >= 0), apart & (partner < 0)
        differs = both & ~np.isclose(self.values, self.values[partner], rtol=1e-12, atol=0, equal_nan=True)
        directed = (both.any() or self.piece.directed) and one_way.any()
        how = self.options.merge
        if not how and (differs.any() or (directed and both.any() and not self.declared.binary)):
            example = self._named(self.places[(differs if differs.any() else both).argmax()])
            raise BnplError(
                f"'{self.declared.name}' is undirected, but the two directions in {self.piece.origin} differ (see "
                f"{example} and its reverse); use a directed model, or {_DECIDE}"
            )
        if not how and directed:
            self._note(
                f"is directed, but '{self.declared.name}' is not: an arc in either direction gives a link "
                "(--merge min keeps only mutual arcs)"
            )
        elif not how and both.any():
            self._note("lists each edge in both directions; it counts once")
        if how and directed and self.options.absent != "missing":
            # The direction that is not listed has the value zero.
            self.places, self.values = np.r_[self.places, mirrors[one_way]], np.r_[self.values, 0 * mirrors[one_way]]
        self.places = np.minimum(self.places, self._mirrors())
        self._merge(how or "max")

    def _filled(self) -> DataArray:
        name = self.declared.name
        if self.options.absent != "missing":
            if self.declared.coded and len(self.places) < math.prod(self.shape):
                raise BnplError(
                    f"'{name}' has levels, so the pairs that are not listed cannot be 0; add --absent missing"
                )
            return from_places(self.shape, self.places, self.values)
        if math.prod(self.shape) > MAX_DENSE:
            raise BnplError(
                f"with --absent missing, '{name}' would have over {MAX_DENSE:,} entries; "
                "use a model with a row for each entry, such as ratings"
            )
        whole = np.full(self.shape, np.nan)
        whole.flat[self.places] = self.values
        return whole
