"""The JAX back end: the model's normalised log density, computed from scratch."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bnpl.binding.bound import BoundModel, BoundPartition
from bnpl.binding.cell_map import CellMap
from bnpl.binding.tables import BoundTable, Gaps
from bnpl.errors import BnplError, suggest
from bnpl.maths import Array

# Under `jit` the number of blocks has a bound: by default, as many as keep each table to this size.
DEFAULT_TABLE_SIZE = 2**20


class LogDensity:
    """log p(data, latents), in 64 bits whatever JAX's own setting."""

    def __init__(self, model: BoundModel) -> None:
        self.model = model
        self.shapes: dict[str, tuple[int, ...]] = {
            **{name: (each.items,) for name, each in model.partitions.items()},
            **{name: each.shape for name, each in model.scalars.items()},
            **{name: places.shape for name, places in model.gap_places().items()},
        }
        self._compiled = cache(self._compile)
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            self.entries = [
                [jax.device_put((term.items.copy(), term.offsets.copy(), term.amounts.copy())) for term in table.terms]
                for table in model.tables
            ]

    def __call__(self, state: Mapping[str, Any], max_blocks: int | None = None) -> jax.Array:
        self._check(state)
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(dict(state)))
        labels = {name: _array(state[name]) for name in self.model.partitions}
        numbers = {name: _array(state[name], float) for name in state if name not in labels}
        capacities = tuple(self._capacity(name, labels[name], max_blocks) for name in labels)
        function = partial(self._compiled(capacities), self.entries)
        if traced:
            return _in_64_bits(function, numbers, labels)
        with jax.enable_x64(True):
            return function(numbers, labels)

    def _check(self, state: Mapping[str, Any]) -> None:
        latents = f"the latents are {', '.join(self.shapes)}"
        for name in state.keys() - self.shapes.keys():
            raise BnplError(f"'{name}' is not sampled in this model; {suggest(name, self.shapes, latents)}")
        for name, shape in self.shapes.items():
            if name not in state:
                raise BnplError(f"log_density needs a value for '{name}'; {latents}")
            if _array(state[name]).shape != shape:
                raise BnplError(f"'{name}' must have shape {shape}, not {_array(state[name]).shape}")

    def _capacity(self, name: str, labels: Array, max_blocks: int | None) -> int:
        partition = self.model.partitions[name]
        if partition.limit:
            return partition.limit
        if max_blocks is not None:
            if max_blocks < 1:
                raise BnplError(f"max_blocks must be 1 or more, not {max_blocks}")
            return min(partition.items, max_blocks)
        if not isinstance(labels, jax.core.Tracer):
            # Powers of two, so that few shapes are ever compiled.
            return min(partition.items, max(32, 2 ** math.ceil(math.log2(len(np.unique(labels))))))
        bounds = [
            (DEFAULT_TABLE_SIZE / max(1, table.layout.keys * table.width)) ** (1 / len(term.cell_map.slots))
            for table in self.model.tables
            for term in table.terms
            if name in term.cell_map.slots
        ]
        return min(partition.items, max(32, int(min(bounds, default=DEFAULT_TABLE_SIZE))))

    def _compile(self, capacities: tuple[int, ...]) -> Callable[..., jax.Array]:
        return jax.jit(partial(_log_density, self.model, dict(zip(self.model.partitions, capacities))))


def _array(value: Any, dtype: Any = None) -> Array:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value, dtype)
    return np.array(value, dtype)


def _in_64_bits(function: Callable[..., jax.Array], numbers: Any, labels: Any) -> jax.Array:
    """JAX's 64-bit context ends before a caller's `grad` runs backwards, so the gradient is taken inside it."""

    precision = jax.dtypes.canonicalize_dtype(float)

    def widened(numbers: Any, labels: Any) -> jax.Array:
        return function(jax.tree.map(lambda each: jnp.asarray(each, jnp.float64), numbers), labels).astype(precision)

    @jax.custom_jvp
    def value(numbers: Any, labels: Any) -> jax.Array:
        with jax.enable_x64(True):
            return widened(numbers, labels)

    @value.defjvp
    def value_and_change(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        with jax.enable_x64(True):
            result, gradient = jax.value_and_grad(widened)(*primals)
            gradient = jax.tree.map(lambda each: each.astype(precision), gradient)
        changes = (jnp.sum(gradient[name] * tangents[0][name]).astype(precision) for name in gradient)
        return result, sum(changes, jnp.zeros((), precision))

    return value(numbers, labels)


def _log_density(
    model: BoundModel, capacities: dict[str, int], entries: Any, numbers: dict[str, Array], given: dict[str, Array]
) -> jax.Array:
    parameters = model.parameters({name: numbers[name] for name in model.scalars})
    total, possible, fits = parameters.log_density, parameters.log_density > -np.inf, True
    labels, sizes = {}, {}
    for name, partition in model.partitions.items():
        labels[name], allowed = _numbered(partition, given[name])
        sizes[name] = jnp.zeros(capacities[name]).at[labels[name]].add(1.0, mode="drop")
        possible, fits = possible & allowed, fits & (labels[name].max() < capacities[name])
        total += _log_prior(partition, jnp.asarray(parameters.partitions[name]), sizes[name])

    # A latent lists an array's gaps in row-major order; `model.gaps` goes statement by statement.
    fills = {name: numbers[name][np.argsort(np.argsort(places))] for name, places in model.gap_places().items()}
    for table, table_entries, priors in zip(model.tables, entries, parameters.tables):
        stats = _statistics(table, table_entries, labels, sizes)
        for gaps in table.gaps:
            stats, constant, allowed = _add_filled_rows(stats, table, gaps, fills, labels, capacities)
            total, possible = total + constant, possible & allowed
        rows = table.layout.prior_of_cell([capacities[name] for name in table.layout.partitions])
        total += _log_marginal(table, stats.reshape(-1, table.width), jnp.asarray(priors), rows)
    return jnp.where(possible, jnp.where(fits, total, jnp.nan), -jnp.inf)


def _numbered(partition: BoundPartition, labels: Array) -> tuple[Array, Array]:
    """Labels from 0, and whether the prior allows them."""
    if partition.limit:
        allowed = ((labels >= 0) & (labels < partition.limit) & (labels % 1 == 0)).all()
        return jnp.clip(labels.astype(int), 0, partition.limit - 1), allowed
    order = jnp.argsort(labels)
    steps = jnp.concatenate([jnp.zeros(1, int), labels[order][1:] != labels[order][:-1]])
    numbered = jnp.zeros(len(labels), int).at[order].set(jnp.cumsum(steps))
    known = np.flatnonzero(partition.known >= 0)
    if not len(known):
        return numbered, True
    leaders = known[np.unique(partition.known[known], return_index=True)[1]]
    together = (numbered[known] == numbered[leaders[partition.known[known]]]).all()
    return numbered, together & (jnp.diff(jnp.sort(numbered[leaders])) > 0).all()


def _log_prior(partition: BoundPartition, parameters: Array, sizes: Array) -> Array:
    steps, prior = jnp.arange(len(sizes)), partition.prior
    opens = jax.vmap(prior.log_open, (None, 0, None))(parameters, steps * 1.0, float(partition.items))
    blocks = jax.vmap(prior.log_block, (None, 0, 0))(parameters, jnp.maximum(sizes, 1), steps)
    return jnp.where(steps < (sizes > 0).sum(), opens, 0.0).sum() + jnp.where(sizes > 0, blocks, 0.0).sum()


def _cells(cell_map: CellMap, items: Array, labels: Mapping[str, Array], capacities: list[int]) -> Array:
    return cell_map.cells([labels[name][items[:, slot]] for slot, name in enumerate(cell_map.slots)], capacities)


def _statistics(table: BoundTable, entries: Any, labels: Mapping[str, Array], sizes: Mapping[str, Array]) -> Array:
    """A row for each cell, holding the statistics of all its keys."""
    count = math.prod(len(sizes[name]) for name in table.layout.partitions)
    stats = jnp.zeros((count, table.layout.keys * table.width))
    for term, (items, offsets, amounts) in zip(table.terms, entries):
        capacities = [len(sizes[name]) for name in term.cell_map.slots]
        cells = _cells(term.cell_map, items, labels, capacities)
        stats = stats.at[jnp.where(cells < 0, count, cells), offsets].add(amounts, mode="drop")
        if term.background is not None:
            axes = jnp.indices(capacities, sparse=True)
            cells = term.cell_map.cells(axes, capacities)
            combinations = math.prod(sizes[name][axis] for name, axis in zip(term.cell_map.slots, axes))
            by_cell = jnp.zeros(count).at[jnp.where(cells < 0, count, cells)].add(combinations, mode="drop")
            stats += by_cell[:, None] * term.background.ravel()
    return stats


def _add_filled_rows(
    stats: Array,
    table: BoundTable,
    gaps: Gaps,
    fills: dict[str, Array],
    labels: Mapping[str, Array],
    capacities: dict[str, int],
) -> tuple[Array, Array, Array]:
    """Takes the values that it needs from the front of `fills`."""
    rows, likelihood = gaps.rows, gaps.use.likelihood
    at = np.nonzero(np.isnan(rows.values))
    own, fills[gaps.array] = fills[gaps.array][: len(at[0])], fills[gaps.array][len(at[0]) :]
    values = jnp.asarray(np.nan_to_num(rows.values)).at[at].set(own)
    allowed = gaps.support.contains(values).all()
    if likelihood.admits:
        allowed &= likelihood.admits[1](values, table.dimension, **rows.known).all()
    columns, amounts, constant = likelihood.statistics(values - gaps.centre, **rows.known)
    cells = _cells(gaps.cell_map, rows.items, labels, [capacities[name] for name in gaps.cell_map.slots])
    stats = stats.at[cells.reshape(-1, 1), rows.keys[:, None] * table.width + columns].add(amounts)
    return stats, jnp.broadcast_to(constant, len(values)).sum(), allowed


def _log_marginal(table: BoundTable, stats: Array, priors: Array, rows: np.ndarray) -> Array:
    if not len(stats):
        return 0.0
    occupied = stats[:, 0] > 0.25
    # An empty cell borrows an occupied one's statistics, so that no 0 / 0 reaches the gradient.
    chosen = jnp.where(occupied, jnp.arange(len(stats)), (occupied * jnp.arange(len(stats))).max())
    safe = jnp.where(occupied.any(), stats[chosen], 1.0)
    scores = jax.vmap(table.family.log_marginal, (0, 0, None))(safe, priors[jnp.asarray(rows)[chosen]], None)
    return jnp.where(occupied, scores, 0.0).sum()
