"""A table, whatever it was read from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np

from bnpl.data.naming import printable, some
from bnpl.errors import BnplError, suggest
from bnpl.reading import cells
from bnpl.reading.options import ReadOptions

_ID_TITLES = ("id", "name", "names", "node", "vertex", "rownames", "rowid", "index")


@dataclass(eq=False)
class Column:
    """Each row's code, and what the codes stand for: all text, or all numbers. The rest goes by code."""

    title: str
    codes: np.ndarray
    distinct: np.ndarray
    na: tuple[str, ...]
    decimal: str = "."

    @cached_property
    def missing(self) -> np.ndarray:
        if self.distinct.dtype == object:
            return np.array([cells.is_missing(text, self.na) for text in self.distinct], bool)
        return np.isnan(self.distinct) | np.isin(self.distinct, [cells.number(text, ".") for text in self.na])

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a missing value and for text."""
        if self.distinct.dtype != object:
            return np.where(self.missing, np.nan, self.distinct)
        return np.where(self.missing, np.nan, [cells.number(text, self.decimal) for text in self.distinct])

    @cached_property
    def names(self) -> np.ndarray:
        if self.distinct.dtype.kind in "iu":
            return self.distinct.astype(str)
        if self.distinct.dtype != object:
            return np.array([cells.as_name(value) for value in self.distinct.tolist()], str)
        # 7.0 is how some programs write the name 7.
        written = zip(self.distinct, self.numbers.tolist())
        return np.array([cells.as_name(n) if self.decimal in t and n.is_integer() else t for t, n in written], str)

    @property
    def is_text(self) -> np.ndarray:
        return np.isnan(self.numbers) & ~self.missing

    @property
    def is_numeric(self) -> bool:
        """A stray word among numbers is a fault to report, and no reason to leave the column out."""
        return bool(self.is_text[self.codes].sum() < (~np.isnan(self.numbers))[self.codes].sum())

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.codes)

    @property
    def could_name(self) -> bool:
        return not (self.numbers % 1 > 0).any() and "" not in self.names


def column_of(title: str, values: Any, options: ReadOptions) -> Column:
    """From text, numbers, or a mixture in which None and NaN are missing."""
    import pandas as pd

    series = pd.Series(values)
    codes, distinct = pd.factorize(series, use_na_sentinel=False)
    codes = codes.astype(np.int32)
    if series.dtype.kind in "biuf":
        whole = series.dtype.kind != "f" and not series.hasnans
        numbers = distinct.to_numpy(np.int64) if whole else distinct.to_numpy(float, na_value=np.nan)
        return Column(title, codes, numbers, options.na)
    # Some systems store an accent apart from its letter.
    texts = ["" if gap else normalize("NFC", str(value).strip()) for value, gap in zip(distinct, pd.isna(distinct))]
    merged, kept = pd.factorize(np.array(texts, object))
    return Column(title, merged.astype(np.int32)[codes], np.asarray(kept, object), options.na)


def plain(title: str) -> str:
    """Letter case and punctuation make no difference to a title."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", title).casefold())


@dataclass(eq=False)
class Table:
    origin: str
    columns: list[Column]
    lines: Sequence[int] | None = None  # of each row, in a text file
    has_titles: bool = True  # otherwise the columns are numbered from 1
    from_python: bool = False

    @property
    def rows(self) -> int:
        return len(self.columns[0].codes)

    @property
    def titles(self) -> list[str]:
        return [each.title for each in self.columns]

    def fault(self, column: Column, bad: np.ndarray, complaint: str) -> BnplError:
        """An error about the first row that is `bad`."""
        row = int(bad.argmax())
        where = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        text = printable(str(column.names[column.codes[row]])[:60])
        return BnplError(f"{self.origin}, {where}, column '{printable(column.title)}': '{text}' {complaint}")

    def find(self, title: str) -> Column | None:
        for spelling in (str, str.casefold, plain):
            found = [each for each in self.columns if spelling(each.title) == spelling(title) != ""]
            if len(found) > 1:
                raise BnplError(f"{self.origin} has several columns named '{title}'; rename one")
            if found:
                return found[0]
        return None

    def choose(self, titles: Iterable[str]) -> list[Column]:
        """By title, by number from 1, or by a range of numbers such as 2-17."""
        chosen = []
        for title in titles:
            span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", title)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if column := self.find(title):
                chosen.append(column)
            elif 1 <= first <= last <= len(self.columns):
                chosen += self.columns[first - 1 : last]
            else:
                has = f"it has {some(self.titles, 20)}"
                has = has if self.has_titles else f"it has no header, so number them from 1 to {len(self.columns)}"
                raise BnplError(f"{self.origin} has no column '{title}'; {suggest(title, self.titles, has)}")
        return chosen

    def id_column(self, options: ReadOptions, as_data: Sequence[Column] = ()) -> Column | None:
        """The one that is asked for, or else a column that plainly holds names."""
        for title in options.id:
            if column := self.find(title):
                return column
        untitled = self.columns[0].title == ""
        for first in self.columns[: 1 + untitled] if len(self.columns) > 1 else ():
            titled = plain(first.title) in _ID_TITLES or re.search(r"([\W_](id|ID|Id)|[a-z](ID|Id))$", first.title)
            named = titled or first.title == "" or first.is_text.all()
            if named and first.is_unique and first not in as_data and not counts_rows(first):
                return first
        # In a few rows, any column of words may happen to have no repeats.
        later = [each for each in self.columns[1:] if as_data and each.is_unique and each not in as_data]
        later = [each for each in later if plain(each.title) in _ID_TITLES or (self.rows >= 10 and each.is_text.all())]
        if len(later) == 1:
            return later[0]
        return self.columns[0] if untitled and counts_rows(self.columns[0]) else None


def counts_rows(column: Column) -> bool:
    """R and pandas write row numbers under no title. They identify nothing in another file."""
    values = column.numbers[column.codes]
    return column.title == "" and len(values) > 0 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def from_frame(origin: str, value: Any, options: ReadOptions) -> Table:
    """A pandas frame or series. Its index names the rows, unless it only counts them."""
    frame = value.to_frame() if value.ndim == 1 else value
    if frame.index.nlevels > 1:
        frame = frame.reset_index()
    if not frame.shape[1]:
        raise BnplError(f"{origin} has no columns")
    columns = [column_of(str(title), frame.iloc[:, place], options) for place, title in enumerate(frame.columns)]
    index = column_of("", frame.index, options)
    if index.is_unique and not (counts_rows(index) and index.numbers[0] == 0):
        columns.insert(0, index)
    elif frame.index.name is not None:
        columns.insert(0, column_of(str(frame.index.name), frame.index, options))
    return Table(origin, columns, from_python=True)
