"""The choices that a file leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from bnpl.errors import BnplError, suggest

_CHOICES = {"absent": ("zero", "missing"), "merge": ("sum", "mean", "max", "min"), "decimal": (".", ",")}


@dataclass(frozen=True)
class ReadOptions:
    id: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    layer: str | None = None
    absent: str | None = None
    merge: str | None = None
    header: bool | None = None
    decimal: str | None = None


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    known, values = [each.name for each in fields(ReadOptions)], {}
    for name, value in given.items():
        if name not in known:
            raise BnplError(f"there is no option '{name}'; {suggest(name, known, 'there are ' + ', '.join(known))}")
        if name in _CHOICES and value not in (None, *_CHOICES[name]):
            raise BnplError(f"--{name} must be {' or '.join(map(repr, _CHOICES[name]))}, not {value!r}")
        if name in ("id", "na") and value is not None:
            value = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
        values[name] = value
    return ReadOptions(**{name: value for name, value in values.items() if value is not None})
