"""Give a value to every declared array, size and param."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpl.binding.evaluate import MAX_SIZE, Grid, evaluate
from bnpl.compiler.plan import Plan, law_of, target_names
from bnpl.data.arrays import DataArray, as_data, as_dense, densify, entry, nonzero
from bnpl.data.edges import from_edges, symmetrise
from bnpl.distributions import DISTRIBUTIONS
from bnpl.domains import BINARY, COUNT
from bnpl.errors import BnplError, ModelError, plural, suggest
from bnpl.syntax.tree import Data, Name, Number, Param


@dataclass
class Inputs:
    values: dict[str, Any] = field(default_factory=dict)  # arrays, sizes and params
    arrays: dict[str, DataArray] = field(default_factory=dict)
    sizes: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, np.ndarray] = field(default_factory=dict)
    names: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def bind_inputs(plan: Plan, data: Mapping[str, Any], params: Mapping[str, Any]) -> Inputs:
    inputs = Inputs(settings={name: as_dense(name, value) for name, value in params.items()})
    for name, value in inputs.settings.items():
        if not np.isfinite(value).all():
            raise BnplError(f"'{name}' is set to {value}, but must be finite")
    declared = [each for each in plan.inputs if isinstance(each, Data)]
    absent = [each for each in declared if each.target.name not in data and _vertex_axes(each)]
    if "edges" in data and len(absent) == 1:
        data = {each.target.name: data.get(each.target.name) for each in declared} | {
            absent[0].target.name: data,
            "names": data.get("names"),
        }
    for statement in plan.inputs:
        if isinstance(statement, Data):
            _bind_array(statement, plan, data, inputs)
        else:
            _bind_param(statement, inputs)
    if data.get("names") is not None:
        inputs.names = _names(data["names"], inputs)
    return inputs


def _bind_param(statement: Param, inputs: Inputs) -> None:
    setting = inputs.settings.get(statement.name)
    if setting is not None and isinstance(statement.value, Number):
        inputs.values[statement.name] = setting
        return
    value = np.array(evaluate(statement.value, Grid(inputs.values))[0], dtype=float)
    if setting is not None:
        # One number will do for a whole vector, and a vector of another length for a list.
        value = (
            setting
            if setting.ndim == value.ndim
            else np.broadcast_to(setting, (*value.shape[: value.ndim - setting.ndim], *setting.shape))
        )
    if not np.isfinite(value).all():
        bad = np.argwhere(~np.isfinite(value))[0]
        column = f" in column {bad[-1]}" if len(bad) else ""
        remedy = f"the data do not define it; give it a value with --set {statement.name}=..."
        raise ModelError(statement.value.span, f"'{statement.name}' is {value[tuple(bad)]:g}{column}", remedy)
    inputs.values[statement.name] = value


def unordered_axes(name: str, plan: Plan) -> list[tuple[int, int]]:
    """The pairs of axes in which an observed array is symmetric."""
    pairs = {
        tuple(sorted(target_names(statement).index(index.name) for index in each.names))
        for statement in plan.observed
        if statement.target.name == name
        for each in statement.ranges
        if each.unordered and {index.name for index in each.names} <= set(target_names(statement))
    }
    return [(first, second) for first, second in sorted(pairs)]


def _vertex_axes(statement: Data) -> tuple[int, int] | None:
    sizes = statement.target.indices
    return next(((a, b) for b in range(len(sizes)) for a in range(b) if sizes[a] == sizes[b]), None)


def _bind_array(statement: Data, plan: Plan, data: Mapping[str, Any], inputs: Inputs) -> None:
    name = statement.target.name
    value = data.get(name)
    if value is None:
        hint = (
            f"they hold {', '.join(data)}; bind one with {name}=FILE:ARRAY"
            if len(data)
            else "give a file that holds it"
        )
        raise ModelError(statement.target.span, f"the data have no array '{name}'", suggest(name, data, hint))
    symmetric = unordered_axes(name, plan)
    if isinstance(value, Mapping) and "edges" in value:
        pair = _vertex_axes(statement)
        if not pair:
            raise ModelError(statement.target.span, f"'{name}' is not square", "an edge list suits a square array only")
        supports = {DISTRIBUTIONS[law_of(each).name].support for each in plan.observed if each.target.name == name}
        value = from_edges(
            value, len(statement.target.indices), pair, pair in symmetric, supports == {BINARY}, inputs.notes
        )
    array = as_data(name, value)
    _bind_sizes(statement, array.shape, inputs)
    at, numbers = nonzero(array)
    if np.isinf(numbers).any():
        raise BnplError(f"{entry(name, at, np.isinf(numbers).argmax())} is infinite; use NaN for a missing value")
    for first, second in symmetric:
        if array.shape[first] != array.shape[second]:
            raise ModelError(
                statement.target.span, f"'{name}' is read in pairs, but has shape {array.shape}", "make it square"
            )
        array = symmetrise(name, array, (first, second))
    inputs.arrays[name] = inputs.values[name] = array
    if statement.levels:
        _bind_levels(statement, densify(name, array), inputs)


def _bind_sizes(statement: Data, shape: tuple[int, ...], inputs: Inputs) -> None:
    target = statement.target
    if len(shape) != len(target.indices):
        axes = plural(len(target.indices), "axis", "axes")
        raise ModelError(target.span, f"'{target.name}' has shape {shape} in the data", f"the model declares {axes}")
    for size, length in zip(target.indices, shape):
        if isinstance(size, Name) and size.name not in inputs.values:
            inputs.values[size.name] = inputs.sizes[size.name] = inputs.settings.get(size.name, np.array(float(length)))
        expected = Grid(inputs.values).size(size)
        if length != expected:
            message = f"'{target.name}' has shape {shape} in the data"
            raise ModelError(size.span, message, f"this axis must have {size.span.text} = {expected} entries")


def _bind_levels(statement: Data, array: np.ndarray, inputs: Inputs) -> None:
    name, levels = statement.target.name, statement.levels
    assert levels
    present = np.nan_to_num(array)
    across = tuple(range(array.ndim - len(levels.indices)))
    if levels.name not in inputs.values:
        found = np.asarray(np.floor(present.max(axis=across, initial=0)) + 1)
        setting = inputs.settings.get(levels.name, found)
        if setting.shape not in ((), found.shape) or not COUNT.contains(setting).all():
            raise BnplError(f"'{levels.name}' must be set to a whole number{', or one for each column' * found.ndim}")
        inputs.values[levels.name] = inputs.sizes[levels.name] = np.minimum(setting + 0 * found, MAX_SIZE)
    limit = np.broadcast_to(inputs.values[levels.name], array.shape)
    if len(bad := np.argwhere(~COUNT.contains(present) | (present >= limit))):
        at = tuple(bad[0])
        remedy = f"it must be a whole number from 0 to {limit[at] - 1:.0f}"
        raise ModelError(levels.span, f"{entry(name, tuple(bad.T), 0)} is {array[at]:g}", remedy)


def _names(value: Any, inputs: Inputs) -> np.ndarray | None:
    names = np.asarray(value).astype(str)
    if names.ndim == 1 and any(size.ndim == 0 and size == len(names) for size in inputs.sizes.values()):
        return names
    inputs.notes.append(f"'names' has shape {names.shape}, which fits no size of the model; items keep their numbers")
    return None
