"""Reading `.npz` files."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from bnpl.data.edges import EDGE_KEYS
from bnpl.errors import BnplError, suggest

_DAMAGE = (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, RuntimeError)


class NpzFile(Mapping[str, np.ndarray]):
    """Reads an array only when it is asked for, and never unpickles."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        try:
            if self.path.stat().st_size == 0:
                raise BnplError(f"{self.path} is empty")
            with zipfile.ZipFile(self.path) as archive:
                self.names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        except OSError as error:
            raise BnplError(f"cannot read {self.path}: {error.strerror}") from None
        except _DAMAGE:
            fault = "is damaged, or is not an" if self.path.suffix.lower() == ".npz" else "is not an"
            raise BnplError(f"{self.path} {fault} .npz file; save the arrays with numpy.savez") from None

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise KeyError(name)
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        except MemoryError:
            raise BnplError(f"'{name}' in {self.path} is too large for memory") from None
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise BnplError(
                    f"'{name}' in {self.path} holds pickled Python objects, which are never loaded; "
                    "save it with astype(float), or astype(str) for names"
                ) from None
            raise BnplError(f"'{name}' in {self.path} is damaged: {error}") from None

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def read_sources(sources: Iterable[str], declared: list[str]) -> Mapping[str, Any]:
    """Arrays from several `FILE`, `NAME=FILE` or `NAME=FILE:ARRAY`. Those the model does not use stay unread."""
    arrays: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for source in sources:
        for name, value in _read_source(source, declared).items():
            if origins.get(name) and name == "names" and np.array_equal(arrays[name], value):
                continue
            if origins.get(name):
                raise BnplError(f"both {origins[name]} and {source} hold '{name}'; choose with NAME=FILE")
            if value is not None or name not in arrays:
                arrays[name], origins[name] = value, source if value is not None else ""
    return arrays


def _read_source(source: str, declared: list[str]) -> dict[str, Any]:
    name, equals, path = source.partition("=")
    if not equals or not name.isidentifier() or os.path.exists(source):
        file = NpzFile(source)
        wanted = {*declared, "names", *(EDGE_KEYS if "edges" in file else ())}
        return {key: file[key] if key in wanted else None for key in file}
    if name not in declared:
        raise BnplError(
            f"the model declares no data '{name}'; {suggest(name, declared, 'it has ' + ', '.join(declared))}"
        )
    key = ""
    if not os.path.exists(path) and ":" in path:
        path, _, key = path.rpartition(":")
    file = NpzFile(path)
    others = [each for each in file if each != "names"]
    names = {"names": file["names"]} if "names" in file else {}
    if not key and name not in file and "edges" in file:
        return names | {name: {each: file[each] for each in EDGE_KEYS if each in file}}
    key = key or (others[0] if len(others) == 1 else name)
    if key not in file:
        raise BnplError(f"{path} has no array '{key}'; it holds {', '.join(file)}. Choose one with {name}={path}:ARRAY")
    return names | {name: file[key]}
