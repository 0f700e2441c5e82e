"""Random starting states, so that chains begin apart."""

import math

import numpy as np

from bnpl.binding.bound import BoundPartition
from bnpl.binding.evaluate import Grid
from bnpl.domains import OPEN_UNIT
from bnpl.engine.build import Blueprint
from bnpl.engine.workspace import State
from bnpl.errors import BnplError

_TRIES = 200
_MOST_BLOCKS = 40


def random_start(blueprint: Blueprint, rng: np.random.Generator) -> State:
    blocks = {name: random_labels(partition, rng) for name, partition in blueprint.model.partitions.items()}
    labels = list(blocks.values())
    for tree in blueprint.model.trees.values():
        leaves = blocks[tree.plan.partition].max() + 1 if tree.plan.partition else tree.items
        labels.append(random_tree(leaves, tree.items, rng))
    scalars, widths = _random_scalars(blueprint, rng)
    fills = []
    for table in blueprint.model.tables:
        for gaps in (each for each in blueprint.gaps if any(each is own for own in table.gaps)):
            assert table.family.imputation
            rows = table.family.imputation.start(gaps.rows.values - gaps.centre, **gaps.rows.known)
            fills.append(rows[np.isnan(gaps.rows.values)])
    fills.append(np.zeros(len(blueprint.exposures)))
    return State(np.concatenate([np.zeros(0, np.int32), *labels]), np.concatenate([scalars, *fills]), widths)


def random_tree(leaves: int, items: int, rng: np.random.Generator) -> np.ndarray:
    """A binary tree, which every prior allows, by joining random pairs."""
    parents, waiting = np.full(2 * items - 1, -1, np.int32), list(range(leaves))
    for node in range(items, items + leaves - 1):
        for _ in range(2):
            chosen = rng.integers(len(waiting))
            waiting[chosen], waiting[-1] = waiting[-1], waiting[chosen]
            parents[waiting.pop()] = node
        waiting.append(node)
    return parents


def random_labels(partition: BoundPartition, rng: np.random.Generator) -> np.ndarray:
    if partition.steps:
        changes = rng.random(partition.shape) < 0.2 / partition.steps
        changes[:, 0] = True
        return (np.cumsum(changes) - 1).astype(np.int32)
    most = min(_MOST_BLOCKS, math.isqrt(partition.items) + 1)
    count = partition.limit if partition.labelled else rng.integers((most + 1) // 2, most + 1)
    labels = rng.integers(min(count, partition.limit or count), size=partition.items)
    labels = np.where(partition.known >= 0, partition.known, labels)
    return (labels if partition.labelled else np.unique(labels, return_inverse=True)[1]).astype(np.int32)


def _random_scalars(blueprint: Blueprint, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Values near the centres of their priors, and a first slice width for each."""
    model = blueprint.model
    for attempt in range(_TRIES):
        values: dict[str, np.ndarray] = {}
        widths = [np.zeros(0)]
        for name, scalar in model.scalars.items():
            centre, spread = scalar.typical(Grid({**model.inputs.values, **values}, skip_missing=True))
            step = spread * rng.uniform(-1, 1, scalar.shape) * (1 + attempt / 20)
            support = scalar.distribution.support
            if support == OPEN_UNIT:
                values[name] = 1 / (1 + (1 / centre - 1) * np.exp(step))
            else:
                values[name] = centre * np.exp(step) if support.low == 0 else centre + step
            values[name] = np.asarray(values[name])
            widths.append(2 * spread.ravel())
        try:
            if not values or np.isfinite(model.parameters(values).log_density):
                return np.concatenate([np.zeros(0), *(each.ravel() for each in values.values())]), np.concatenate(
                    widths
                )
        except BnplError:
            if attempt == _TRIES - 1:
                raise
    raise BnplError(
        f"no values of {', '.join(model.scalars)} were found under which the data are possible; check their priors"
    )
