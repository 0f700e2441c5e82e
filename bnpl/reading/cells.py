"""What the text of a cell means: missing, a number or a name."""

import math
import re
from collections.abc import Collection, Iterable

from bnpl.errors import BnplError

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "."))

_SIGN, _EXPONENT = r"[-+\u2212]?", r"(?:[eE][-+]?[0-9]+)?"
_NUMBERS = {
    decimal: re.compile(
        rf"{_SIGN}(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u00a0\u202f][0-9]{{3}})+)(?:[{decimal}][0-9]*)?"
        rf"|[{decimal}][0-9]+){_EXPONENT}"
    )
    for decimal, group in (".,", ",.")
}
_PLAIN = {
    decimal: str.maketrans({"\u2212": "-", **dict.fromkeys(f"{group} '\u00a0\u202f"), decimal: "."})
    for decimal, group in (".,", ",.")
}


def is_missing(text: str, also: Collection[str]) -> bool:
    return text.lower() in MISSING or text in also


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _NUMBERS.values())


def number(text: str, decimal: str) -> float:
    """NaN if it is none."""
    return float(text.translate(_PLAIN[decimal])) if _NUMBERS[decimal].fullmatch(text) else math.nan


def decimal_mark(texts: Iterable[str], origin: str, semicolons: bool = False) -> str:
    """A comma, if the numbers of a table need it. Between semicolons, a point may well separate thousands."""
    fits = {
        text: [mark for mark in ".," if _NUMBERS[mark].fullmatch(text)] for text in texts if "," in text or "." in text
    }
    if sure := [marks[0] for marks in fits.values() if len(marks) == 1]:
        return max(".,", key=sure.count)
    for text, marks in fits.items():
        if marks and ("," in text or semicolons):
            raise BnplError(
                f"in {origin}, '{text}' could have a decimal mark or a thousands separator; "
                "name the decimal mark with --decimal , or --decimal ."
            )
    return "."


def as_name(value: float) -> str:
    return "" if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)


def natural_order(name: str) -> tuple[int, float, list[tuple[str, int, str]], str]:
    """A sort key: numbers by value, then text with s2 before s10."""
    if not math.isnan(value := number(name, ".")):
        return 0, value, [], name
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", name.casefold())
    return 1, 0.0, [(text, len(digits), digits) for text, digits in parts], name
