"""A checked model, not yet bound to data."""

import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bnpl.binding.bound import bind
from bnpl.checker import check
from bnpl.checker.expressions import rank_name
from bnpl.compiler import lower
from bnpl.compiler.inline import settable_scalars
from bnpl.compiler.plan import Plan
from bnpl.data.arrays import as_dense
from bnpl.data.files import NpzFile
from bnpl.errors import BnplError, Source, suggest
from bnpl.posterior import Posterior
from bnpl.resources import standard_models
from bnpl.syntax.parser import MAX_CHARACTERS, parse


class Model:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.program = parse(source)
        self._scope = check(self.program, source)

    def __repr__(self) -> str:
        return f"<bnpl.Model {self.source.name}>"

    @property
    def data(self) -> list[str]:
        """The names of the arrays that the model reads."""
        return [name for name, symbol in self._scope.items() if symbol.role == "data"]

    def plan(self, params: Mapping[str, Any]) -> Plan:
        """What is collapsed and what is sampled, once `params` are fixed."""
        scalars = [name for name in settable_scalars(self.program) if self._scope[name].role == "number"]
        settable = [name for name, symbol in self._scope.items() if symbol.role in ("param", "size")]
        settable += [name for name in scalars if not self._scope[name].type.shape]
        for name in params.keys() - set(settable):
            fault = "is not a param or a scalar" if name in self._scope else "is not in the model"
            raise BnplError(
                f"cannot set '{name}': it {fault}; {suggest(str(name), settable, 'you can set ' + ', '.join(settable))}"
            )
        for name, value in params.items():
            rank, given = len(self._scope[name].type.shape), as_dense(name, value).ndim
            if given > rank:
                raise BnplError(f"'{name}' must be {rank_name(rank)}, not {rank_name(given)}")
        return lower(self.program, params)

    def bind(
        self, data: Mapping[str, Any] | str | os.PathLike[str] | None = None, params: Mapping[str, Any] | None = None
    ) -> Posterior:
        """`data` maps names to arrays, or is the path of an `.npz` file. `params` may fix random scalars too."""
        if isinstance(data, str | os.PathLike):
            data = NpzFile(data)
        for what, given in (("data", data), ("params", params)):
            if given is not None and not isinstance(given, Mapping):
                raise BnplError(f"{what} must map names to values, as in {{'x': x}}, but is a {type(given).__name__}")
        return Posterior(self.source, bind(self.plan(params or {}), data or {}, params or {}))


def compile(source: str, name: str = "<model>") -> Model:
    """Parse and check a model's text."""
    if not isinstance(source, str):
        raise BnplError(f"compile takes a model's text, not a {type(source).__name__}; use load for a file")
    return Model(Source(name, textwrap.dedent(source)))


def load(model: str | os.PathLike[str]) -> Model:
    """Read a `.bnp` file, or a model of the standard library by name."""
    name, library = os.fspath(model), standard_models()
    path = Path(name) if os.path.isfile(name) else library.get(name, Path(name))
    try:
        with open(path, encoding="utf-8-sig") as file:
            return compile(file.read(MAX_CHARACTERS + 1), name)
    except FileNotFoundError:
        remedy = suggest(Path(name).stem, library, "'bnpl models' lists the standard library")
        raise BnplError(f"there is no model file or standard model '{name}'; {remedy}") from None
    except OSError as error:
        raise BnplError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BnplError(
            f"{name} is not UTF-8 text, so it cannot be a model; the model comes first, then the data"
        ) from None
