"""Data arrays. A sparse one stays sparse; NaN marks a missing value in both kinds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpl.errors import BnplError

MAX_DENSE = 50_000_000

Coordinates = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class SparseArray:
    """The entries that are not zero, by their place in row-major order."""

    shape: tuple[int, ...]
    places: np.ndarray  # ascending
    values: np.ndarray

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, at: Sequence[np.ndarray]) -> np.ndarray:
        wanted = np.ravel_multi_index(tuple(np.broadcast_arrays(*at)), self.shape)
        found = np.searchsorted(self.places, wanted)
        present = np.append(self.places, -1)[found] == wanted
        return np.where(present, np.append(self.values, 0.0)[found], 0.0)


DataArray = np.ndarray | SparseArray


def sparse(shape: tuple[int, ...], at: Coordinates, values: np.ndarray) -> SparseArray:
    """Entries at the same place add up."""
    if math.prod(shape) >= 2**62:
        raise BnplError(f"an array of shape {shape} is too large")
    places, group = np.unique(np.ravel_multi_index(at, shape), return_inverse=True)
    totals = np.bincount(group, values, len(places)).astype(float)
    return SparseArray(shape, places[totals != 0], totals[totals != 0])


def nonzero(array: DataArray) -> tuple[Coordinates, np.ndarray]:
    """Where the array is not zero, missing entries included, and its values there."""
    if isinstance(array, SparseArray):
        return np.unravel_index(array.places, array.shape), array.values
    at = np.nonzero(np.atleast_1d(array))
    return at[: array.ndim], np.atleast_1d(array)[at]


def densify(name: str, array: DataArray) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    if math.prod(array.shape) > MAX_DENSE:
        raise BnplError(f"this model needs '{name}' as a dense array, but it has over {MAX_DENSE:,} entries")
    whole = np.zeros(array.shape)
    whole.flat[array.places] = array.values
    return whole


def as_data(name: str, value: Any) -> DataArray:
    """A private 64-bit copy of anything that holds numbers."""
    if isinstance(value, SparseArray):
        return value
    if hasattr(value, "tocoo"):
        entries = value.tocoo()
        return sparse(entries.shape, entries.coords, as_dense(name, entries.data))
    return as_dense(name, value)


def as_dense(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError
        numbers = np.array(array, dtype=float, order="C")
    except (TypeError, ValueError):
        raise BnplError(f"'{name}' must be a regular array of real numbers; code text as 0, 1, 2, ...") from None
    if np.ma.is_masked(value):
        numbers[value.mask] = np.nan
    return numbers


def entry(name: str, at: Sequence[np.ndarray], row: int | np.integer) -> str:
    """How a message writes one of the entries `at`."""
    position = ", ".join(str(int(axis[row if len(axis) > 1 else 0])) for axis in at)
    return f"{name}[{position}]" if len(at) else name
