"""The errors that users meet, and how they are shown."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field

_SHOWN_WIDTH = 120


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """Characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def text(self) -> str:
        return " ".join(self.source.text[self.start : self.end].split())

    def show(self, message: str, remedy: str) -> str:
        text = self.source.text
        column = self.start - (text.rfind("\n", 0, self.start) + 1)
        line = text[self.start - column :].partition("\n")[0].replace("\t", " ")
        skipped = max(0, column - _SHOWN_WIDTH + 20)
        line = line[skipped : skipped + _SHOWN_WIDTH]
        carets = "^" * max(1, min(self.end - self.start, len(line) - column + skipped))
        heading = f"{self.source.name}:{self.line}:{column + 1}: {message}"
        return f"{heading}\n  {line}\n  {' ' * (column - skipped)}{carets} {remedy}"


class BnplError(Exception):
    """A fault in the model, the data or the options."""


class ModelError(BnplError):
    """A fault that has a place in the model's text."""

    def __init__(self, span: Span, message: str, remedy: str) -> None:
        super().__init__(span, message, remedy)
        self.span, self.message, self.remedy = span, message, remedy

    def __str__(self) -> str:
        return self.span.show(self.message, self.remedy)


class KernelError(BnplError):
    """A kernel does not compile, raises an error, or breaks the rules of the interface."""


class AuditError(BnplError):
    """The sampler's running log density differs from the one computed afresh."""


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy that names the closest known word, if one is close."""
    by_case = {name.lower(): name for name in sorted(known)}
    close = difflib.get_close_matches(word.lower(), by_case, n=1, cutoff=0.65)
    return f"did you mean '{by_case[close[0]]}'?" if close else otherwise


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
