"""One source's share of a declared array, before its names are joined with those of other sources."""

from dataclasses import dataclass, field

import numpy as np

from bnpl.data.arrays import DataArray


@dataclass(eq=False)
class Axis:
    origin: str
    length: int
    names: np.ndarray | None = None
    title: str = ""
    complete: bool = True  # it lists every value of its size; an edge list need not
    needs_names: bool = False  # the rows of a table are never joined by their order
    row_numbers: bool = False  # its names only count its rows


@dataclass(eq=False)
class Piece:
    """An array with these axes; or with `at`, the values of the entries that a list names."""

    origin: str
    axes: list[Axis]
    values: DataArray
    at: tuple[np.ndarray, ...] | None = None
    weighted: bool = True  # otherwise the list gave no values
    directed: bool | None = None  # where a graph says so
    levels: Axis | None = None  # what the values stand for, where they run over a size
    column_levels: list[list[str]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
