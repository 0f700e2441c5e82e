"""CSV, TSV and edge lists: find the separator, the lines before the table, and whether it has a header."""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from bnpl.data.naming import some
from bnpl.errors import BnplError, plural
from bnpl.reading import cells
from bnpl.reading.opening import opened
from bnpl.reading.options import ReadOptions
from bnpl.reading.table import Column, Table, column_of, plain

SOURCES, TARGETS = ("source", "from", "fromnodeid", "src"), ("target", "to", "tonodeid", "dst")

# Up to this many characters every line is checked. A longer file goes to pandas, once its layout is known.
_CHECKED = 8_000_000
_SAMPLE = 300
_SEPARATORS = "\t;|, "  # where two fit equally well, the earlier one wins: "1,5;2,5" has decimal commas


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(path: str, options: ReadOptions, wanted: Collection[str], notes: list[str]) -> Table:
    """`wanted` holds titles that the user or the model asks for."""
    with opened(path) as stream:
        lines = stream.readlines(_CHECKED)
        whole = not stream.read(1)
    if any("\0" in line for line in lines[:_SAMPLE]):
        raise BnplError(f"{path} is not UTF-8 text; save it again as UTF-8 (in Excel, as 'CSV UTF-8')")
    separator = _separator(lines)
    try:
        rows = list(_split(lines if whole else lines[:-1], separator))
    except csv.Error as error:
        raise BnplError(f"{path} cannot be read as a table: {error}; look for a stray quotation mark") from None
    titles, rows = _header_and_body(path, rows, separator, options, wanted, notes)
    width = len(rows[0].cells)
    names = titles or [str(place + 1) for place in range(width)]
    if whole:
        rows = [row for row in rows if len(row.cells) == width or not row.cells[0].startswith(("#", "%"))]
        for row in (each for each in rows if len(each.cells) != width):
            raise BnplError(
                f"{path}, line {row.line} has {plural(len(row.cells), 'field')}, but the table has {width}: "
                f"{some(row.cells, 4)}"
            )
        if len(rows) > 2 and _is_total(rows):
            notes.append(f"line {rows.pop().line} of {path} holds totals, and is left out")
        columns = [column_of(title, list(texts), options) for title, texts in zip(names, zip(*(r.cells for r in rows)))]
    else:
        columns = _large(path, separator, names, rows[0].line, options)
    columns = _without_margins(columns, bool(titles))
    texts = (text for each in columns if each.distinct.dtype == object for text in each.distinct)
    decimal = options.decimal or cells.decimal_mark(texts, path, separator == ";")
    columns = [Column(each.title, each.codes, each.distinct, each.na, decimal) for each in columns]
    return Table(path, columns, [row.line for row in rows] if whole else None, bool(titles))


def _split(lines: list[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    spaced = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(spaced if separator == " " else lines, delimiter=separator, skipinitialspace=True)
    for fields in reader:
        if any(texts := [each.strip() for each in fields]):
            yield Row(reader.line_num, texts)


def _is_total(rows: list[Row]) -> bool:
    """Whether the last row says so, and has the sum of a column."""
    if {"total", "totals", "grandtotal", "sum"}.isdisjoint(map(plain, rows[-1].cells)):
        return False
    columns = ([cells.number(text, mark) for text in own] for own in zip(*(row.cells for row in rows)) for mark in ".,")
    return any(math.isclose(own[-1], sum(x for x in own[:-1] if x == x), rel_tol=1e-3) for own in columns)


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """And how many rows have it. In a tie, later rows decide."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def _separator(lines: list[str]) -> str:
    if stated := re.fullmatch(r"sep=(.)\n", lines[0] if lines else ""):
        return stated[1]
    sample = [line for line in lines[: 10 * _SAMPLE] if line.strip() and line[0] not in "#%"][:_SAMPLE]

    def fit(separator: str) -> float:
        try:
            rows = list(_split(sample, separator))
        except csv.Error:
            return 0.0
        width, count = _usual_width(rows)
        # Spaces also stand in names and after commas, so they must fit much better to win.
        return count / len(rows) - 0.35 * (separator == " ") if width > 1 else 0.0

    return max(_SEPARATORS, key=fit)


def _header_and_body(
    path: str, rows: list[Row], separator: str, options: ReadOptions, wanted: Collection[str], notes: list[str]
) -> tuple[list[str] | None, list[Row]]:
    width, _ = _usual_width([row for row in rows if not row.cells[0].startswith(("#", "%"))][:_SAMPLE] or rows)
    start = 0
    while start < len(rows) and _precedes_the_table(rows[start : start + 3], width, options):
        start += 1
    if start == len(rows):
        raise BnplError(f"{path} has no rows")
    before, first, sample = rows[start - 1] if start else None, rows[start], rows[start + 1 : start + _SAMPLE]
    others = [list(texts) for texts in zip(*(row.cells for row in sample if len(row.cells) == width))]
    header = options.header
    if not header and before and len(before.cells) == width - 1 and before.cells[0][:1] not in "#%":
        # R's write.table gives the column of row names no title.
        untitled = _is_header(first.cells, others, options, wanted) is False and header is None
        if untitled and separator == "," and width == 2 and all(map(cells.is_number, first.cells)):
            raise BnplError(
                f"{path} has one title above two comma-separated columns. If these are decimal commas, put 'sep=;' "
                "on a first line; if not, give a title to each column"
            )
        if untitled and _could_be_row_names(rows[start:]) and (width > 3 or first.cells[0] == "1"):
            return ["", *before.cells], rows[start:]
    if header is None and (header := _is_header(first.cells, others, options, wanted)) is None:
        header = True
        shown = f"line {first.line} of {path} ({some(first.cells, 3)})"
        notes.append(f"{shown} is taken as titles; --no-header reads it as data")
    if before and not before.cells[0].startswith(("#", "%", "sep=")):
        notes.append(f"{path} is read from line {first.line}; the lines above are not part of the table")
    if header and start + 1 == len(rows):
        raise BnplError(f"{path} has titles but no rows")
    if header and _usual_width(sample)[0] != width:
        raise BnplError(f"{path} has {plural(width, 'title')}, but line {sample[0].line} has {len(sample[0].cells)}")
    body = rows[start + header :]
    if len(body[0].cells) != width:
        raise BnplError(
            f"{path}, line {body[0].line} has {plural(len(body[0].cells), 'field')}, but the table has {width}"
        )
    return first.cells if header else None, body


def _could_be_row_names(rows: list[Row]) -> bool:
    return len({row.cells[0] for row in rows}) == len(rows)


def _words(texts: list[str], options: ReadOptions) -> list[bool]:
    return [not (cells.is_number(text) or cells.is_missing(text, options.na)) for text in texts]


def _precedes_the_table(rows: list[Row], width: int, options: ReadOptions) -> bool:
    """A comment or a title. `rows` holds this row and up to two more."""
    own, words = rows[0].cells, _words(rows[0].cells, options)
    if own[0].startswith(("#", "%")):
        # A spreadsheet may have a column called '#', and a name may begin with one.
        like_it = len(rows) > 1 and rows[1].cells[0][:1] == own[0][0] and not any(_words(own[1:], options))
        return len(own) != width or not (like_it or (own[0] == "#" and width > 3)) or width == 1
    if len(own) != width:
        return any(words) and len(rows) > 1
    if width == 1:
        return len(rows) == 3 and [_words(row.cells, options)[0] for row in rows] == [True, True, False]
    if not words[0] or len(rows) == 1:
        return False
    below = [_words(row.cells, options) for row in rows[1:]]
    if not any(own[1:]):
        return width > 2 or all(below[0][1:2])
    # A heading over several columns, as merged cells leave it.
    return "" in own and all(below[0]) and any(map(cells.is_number, rows[-1].cells))


def _is_header(first: list[str], others: list[list[str]], options: ReadOptions, wanted: Collection[str]) -> bool | None:
    """None where it probably is, but nothing shows it."""
    words, asked = _words(first, options), {*map(plain, wanted), *SOURCES, *TARGETS}
    below = [sum(map(cells.is_number, texts)) > sum(_words(texts, options)) for texts in others]
    if any(word and numeric for word, numeric in zip(words, below)):
        return True
    if len(first) > 3 and first == [str(place) for place in range(len(first))]:
        return None
    if first[0] == "" and len(set(first)) == len(first) > 1 and others and len(set(others[0])) == len(others[0]):
        counted = all(text.isdigit() for text in first[1:]) and all(text.isdigit() for text in others[0])
        if counted or any(words) or any(_words(others[0], options)):
            return True
    recurring = {text for texts in others for text in texts}
    asked_for = any(word and plain(text) in asked and text not in recurring for word, text in zip(words, first))
    if asked_for and not any(map(cells.is_number, first)):
        return True
    return None if all(words) and recurring.isdisjoint(first) else False


def _without_margins(columns: list[Column], titled: bool) -> list[Column]:
    """Spreadsheets leave empty columns at the sides."""
    used = [place for place, each in enumerate(columns) if (titled and each.title) or (each.names != "").any()]
    return columns[used[0] : used[-1] + 1]


def _large(path: str, separator: str, titles: list[str], first_line: int, options: ReadOptions) -> list[Column]:
    import warnings

    import pandas as pd

    with opened(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        for _ in range(first_line - 1):
            stream.readline()
        try:
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                header=None,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
            ).dropna(how="all")
        except pd.errors.ParserError as error:
            raise BnplError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    return [column_of(title, frame.pop(place), options) for place, title in enumerate(titles)]
