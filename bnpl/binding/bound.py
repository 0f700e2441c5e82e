"""A model with its data: what both back ends are built from."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnpl.binding.coverage import check_coverage
from bnpl.binding.evaluate import MAX_SIZE, Grid, evaluate
from bnpl.binding.inputs import Inputs
from bnpl.binding.layout import lay_out
from bnpl.binding.observations import read_branch
from bnpl.binding.tables import BoundTable, Gaps, bind_table
from bnpl.binding.validate import check_values, checked_arguments, validate_written
from bnpl.binding.weights import MissingCounts, bind_weights
from bnpl.compiler.plan import Branch, Partition, Plan, Tree, arguments_of, law_of, refusal, target_names
from bnpl.data.arrays import densify
from bnpl.distributions import DISTRIBUTIONS, Distribution, arguments
from bnpl.errors import ModelError
from bnpl.families.dirichlet import dimension
from bnpl.maths import Array, where
from bnpl.structures import PartitionPrior, fragmentation
from bnpl.syntax.tree import Draw
from bnpl.syntax.walk import mentions

MAX_SCALARS = 1_000
MOST_DENSE_CELLS = 2**20


@dataclass(frozen=True)
class BoundPartition:
    plan: Partition
    items: int
    limit: int  # the number of labels, or 0 where blocks are unlimited
    known: np.ndarray  # each item's given class, or -1
    labelled: bool = False  # the labels differ from one another, so draws keep them
    steps: int = 0  # where the items are the steps of sequences, the length of each

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.items // self.steps, self.steps) if self.steps else (self.items,)

    @property
    def prior(self) -> PartitionPrior:
        return self.plan.prior


@dataclass(frozen=True)
class BoundTree:
    plan: Tree
    items: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (2 * self.items - 1,)


@dataclass(frozen=True)
class BoundScalars:
    """A sampled number, or an array of them."""

    statement: Draw
    shape: tuple[int, ...]

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[law_of(self.statement).name]

    def points(self, grid: Grid) -> Grid:
        for name, size in zip(target_names(self.statement), self.shape):
            grid = grid.times(name, np.arange(size))
        return grid

    def typical(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A central value and a spread for each entry, given the scalars before it."""
        points = self.points(grid)
        assert self.distribution.typical
        with np.errstate(all="ignore"):
            found = self.distribution.typical(
                **{key: evaluate(value, points) for key, value in arguments_of(self.statement).items()}
            )
        centre, spread = (np.broadcast_to(each, points.count).reshape(self.shape) for each in found)
        return centre, spread


class Parameters(NamedTuple):
    """All that depends on the sampled scalars."""

    log_density: Array  # of the scalars, and of the observations that read only them
    structures: dict[str, Array]
    tables: list[Array]  # a row for each distinct prior


@dataclass(frozen=True)
class BoundModel:
    plan: Plan
    inputs: Inputs
    partitions: Mapping[str, BoundPartition]
    trees: Mapping[str, BoundTree]
    scalars: Mapping[str, BoundScalars]
    tables: tuple[BoundTable, ...]
    counts: tuple[MissingCounts, ...]
    direct: tuple[tuple[Branch, Grid, np.ndarray], ...]

    @property
    def structures(self) -> dict[str, BoundPartition | BoundTree]:
        return {**self.partitions, **self.trees}

    def tree_over(self, partition: str) -> str | None:
        return next((name for name, tree in self.trees.items() if tree.plan.partition == partition), None)

    def has_sparse_cells(self, table: BoundTable, blocks: Mapping[str, int]) -> bool:
        """Whether, with so many blocks, the table should hold only the cells that have listed entries."""
        slots = table.terms[0].cell_map.slots
        return (
            table.is_sparse_matrix
            and not (len(table.terms[0].counts) or any(self.partitions[name].labelled for name in slots))
            and math.prod(blocks[name] for name in slots) > MOST_DENSE_CELLS
        )

    @property
    def gaps(self) -> list[Gaps]:
        return [each for table in self.tables for each in table.gaps]

    def gap_places(self) -> dict[str, np.ndarray]:
        """For each array with sampled entries, their places in it, in the order of `gaps` and then `counts`."""
        places: dict[str, list[np.ndarray]] = {}
        for each in self.gaps:
            rows, columns = np.nonzero(np.isnan(each.rows.values))
            at = (*(axis[rows] for axis in each.rows.at), columns)
            places.setdefault(each.array, []).append(np.ravel_multi_index(at, self.inputs.arrays[each.array].shape))
        for counts in self.counts:
            shape = self.inputs.arrays[counts.array].shape
            places.setdefault(counts.array, []).append(np.ravel_multi_index(counts.at, shape))
        return {name: np.concatenate(parts) for name, parts in places.items()}

    def fills(self, latents: Mapping[str, Array]) -> tuple[list[Array], list[Array]]:
        """The sampled entries, along the last axis: those of each of `gaps`, and of each of `counts`."""
        # A latent lists an array's gaps in row-major order; the model goes statement by statement.
        left = {name: latents[name][..., np.argsort(np.argsort(at))] for name, at in self.gap_places().items()}
        lengths = [(each.array, int(np.isnan(each.rows.values).sum())) for each in self.gaps]
        parts = []
        for name, length in lengths + [(each.array, len(each.exposures)) for each in self.counts]:
            parts.append(left[name][..., :length])
            left[name] = left[name][..., length:]
        return parts[: len(lengths)], parts[len(lengths) :]

    @property
    def latents(self) -> list[str]:
        return [*self.structures, *self.scalars, *self.gap_places()]

    def parameters(self, scalars: Mapping[str, Array]) -> Parameters:
        grid = Grid({**self.inputs.values, **scalars})
        total: Array = sum(table.constant for table in self.tables)
        with np.errstate(all="ignore"):
            for name, scalar in self.scalars.items():
                values = scalars[name].reshape((-1,))
                inside = where(scalar.distribution.support.contains(values), 0.0, -np.inf).sum()
                total = (
                    total
                    + inside
                    + _log_density(Branch(scalar.statement, law_of(scalar.statement)), scalar.points(grid), values)
                )
            for branch, points, values in self.direct:
                total = total + _log_density(branch, replace(points, values=grid.values), values)
            structures, tables = {}, []
            for name, each in self.structures.items():
                given, penalty = checked_arguments(each.plan.law, grid)
                pack = each.prior.pack if isinstance(each, BoundPartition) else fragmentation.pack
                structures[name], total = pack(**given)[0], total + penalty
            for table in self.tables:
                prior, penalty = _packed_priors(table, grid)
                tables.append(prior)
                total = total + penalty
        return Parameters(where(total == total, total, -np.inf), structures, tables)


def _log_density(branch: Branch, points: Grid, values: Array) -> Array:
    given, penalty = checked_arguments(branch.law, points)
    log_density = DISTRIBUTIONS[branch.law.name].log_density
    assert log_density
    return points.spread(log_density(values, **given)).sum() + penalty if points.count else 0.0


def _packed_priors(table: BoundTable, grid: Grid) -> tuple[Array, Array]:
    plan, points = table.layout.table, table.layout.prior_points(grid)
    given = {key: evaluate(value, points) for key, value in plan.arguments.items()}
    given["factor"] = evaluate(plan.factor, points) if plan.factor else np.ones(1)
    penalty: Array = 0.0
    multiples = {"factor": plan.factor}
    for statement in plan.priors:
        own = {
            key: value for key, value in arguments_of(statement).items() if not mentions(value) & set(plan.variables)
        }
        penalty = penalty + checked_arguments(law_of(statement), points, only=own)[1]
        multiples |= {key: plan.arguments[key] for key in arguments_of(statement).keys() - own.keys()}
    for key, multiple in multiples.items():
        valid = (given[key] > 0) & (given[key] < np.inf)
        if multiple and isinstance(valid, np.ndarray) and not valid.all():
            raise ModelError(multiple.span, "the multiple of the drawn variance must be positive", "change the value")
        penalty = penalty + where(valid, 0.0, -np.inf).sum()
    return points.spread(table.family.pack(centre=table.centre, **given)), penalty


def bind(plan: Plan, inputs: Inputs, prior_only: bool = False) -> BoundModel:
    grid = Grid(inputs.values)
    inputs.notes += check_coverage(plan.observed, inputs.arrays, grid)
    for statement in plan.story.written:
        validate_written(statement, grid)

    scalars: dict[str, BoundScalars] = {}
    examples: dict[str, Array] = {}
    for statement in plan.scalars:
        highs = {name.name: each.high for each in statement.ranges for name in each.names}
        scalar = BoundScalars(statement, tuple(grid.size(highs[name]) for name in target_names(statement)))
        if math.prod(scalar.shape) > MAX_SCALARS:
            reason = f"it is not collapsed, and slice sampling takes at most {MAX_SCALARS:,} numbers"
            raise refusal(statement.target.span, f"'{statement.target.name}'", reason)
        scalars[statement.target.name] = scalar
        examples[statement.target.name] = np.ones(scalar.shape)
    example_grid = Grid({**inputs.values, **examples})

    partitions = {each.name: _bind_partition(each, example_grid, scalars) for each in plan.partitions}
    trees = {each.name: _bind_tree(each, grid, partitions) for each in plan.trees}
    shapes = {name: each.shape for name, each in partitions.items()} | {
        name: (each.items,) for name, each in trees.items()
    }
    limits = {name: each.limit for name, each in partitions.items()}
    layouts = [lay_out(table, grid, limits) for table in plan.tables]
    for layout in layouts:
        for name in set(layout.varying) & set(layout.finite_axes):
            partitions[layout.label_axes[name]] = replace(partitions[layout.label_axes[name]], labelled=True)
    if prior_only:
        return BoundModel(plan, inputs, partitions, trees, scalars, (), (), ())
    tables = [bound for each in layouts if each.keys for bound in bind_table(each, grid, example_grid, shapes)]
    tables, counts = bind_weights(plan.weights, tables, shapes)
    direct = tuple(_bind_direct(each, grid) for each in plan.direct)
    return BoundModel(plan, inputs, partitions, trees, scalars, tuple(tables), tuple(counts), direct)


def _bind_tree(plan: Tree, grid: Grid, partitions: Mapping[str, BoundPartition]) -> BoundTree:
    return BoundTree(plan, grid.size(plan.items) if plan.items else partitions[str(plan.partition)].items)


def _bind_partition(plan: Partition, grid: Grid, scalars: Collection[str]) -> BoundPartition:
    items = grid.size(plan.items)
    if not items:
        raise ModelError(plan.items.span, f"'{plan.name}' has no items", "give data with at least one")
    if plan.steps:
        steps = grid.size(plan.steps)
        if items * steps > MAX_SIZE:
            raise ModelError(plan.law.span, f"'{plan.name}' has more than {MAX_SIZE:,} items", "use fewer")
        return BoundPartition(plan, items * steps, 0, np.full(items * steps, -1, np.int32), steps=steps)
    known = np.full(items, -1, np.int32)
    if plan.given:
        classes = densify(plan.given.name, grid.values[plan.given.name])
        if len(classes) != items:
            raise ModelError(
                plan.given.span, f"'{plan.given.name}' has {len(classes)} values", f"give one for each of {items} items"
            )
        known[~np.isnan(classes)] = np.unique(classes[~np.isnan(classes)], return_inverse=True)[1]
    if not plan.finite:
        return BoundPartition(plan, items, 0, known)
    written = arguments(plan.law)
    weights, *count = (evaluate(written[key], grid) for key in ("p", "concentration", "K") if key in written)
    constant = mentions(plan.law).isdisjoint(scalars)
    if constant and not (weights > 0).all():
        raise ModelError(plan.law.span, f"a label of '{plan.name}' has probability zero", "leave that label out")
    alike = weights.ndim == 1 or (constant and (weights == weights[0, 0]).all())
    return BoundPartition(plan, items, int(dimension(weights, *count)[0]), known, labelled=not alike)


def _bind_direct(branch: Branch, grid: Grid) -> tuple[Branch, Grid, np.ndarray]:
    points, at, values = read_branch(branch, grid)
    gaps = np.isnan(values).reshape(len(values), values[:1].size)
    if (gaps.any(axis=1) != gaps.all(axis=1)).any():
        raise refusal(branch.statement.target.span, "partly missing rows with no conjugate prior", "drop those rows")
    present = ~gaps.any(axis=1)
    points, at, values = points.select(present), tuple(axis[present] for axis in at), values[present]
    if mentions(branch.law) <= {*grid.values, *points.indices}:
        log_density = DISTRIBUTIONS[branch.law.name].log_density
        assert log_density
        with np.errstate(all="ignore"):
            possible = np.isfinite(log_density(values, **checked_arguments(branch.law, points)[0]))
        check_values(branch.statement, at, values, possible, "possible under its distribution")
    return branch, points, values
