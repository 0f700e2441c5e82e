"""Hold a kernel against a posterior that is small enough to enumerate."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpl.binding.bound import BoundPartition
from bnpl.engine import loop
from bnpl.engine.membership import members
from bnpl.engine.moves import pick_up, set_aside
from bnpl.engine.state import Chain
from bnpl.engine.workspace import State, Workspace
from bnpl.errors import BnplError
from bnpl.kernels.registry import as_kernel, find_kernel
from bnpl.native.structs import Ints2
from bnpl.native.units import Unit
from bnpl.posterior import Posterior
from bnpl.sampling.draws import named_latents
from bnpl.sampling.history import histories

MAX_STATES = 3000
_PAST_STATES = 12


@dataclass(frozen=True)
class Enumeration:
    """Every state that has positive probability. A row of `labels` holds all partitions, end to end."""

    labels: np.ndarray
    states: dict[str, np.ndarray]
    log_density: np.ndarray
    probabilities: np.ndarray

    def number_of(self, labels: np.ndarray) -> np.ndarray:
        """Which state each row is, or -1 if it has probability zero."""
        numbers = {row.tobytes(): number for number, row in enumerate(self.labels)}
        return np.array([numbers.get(row.tobytes(), -1) for row in labels.astype(np.int32)])


@dataclass(frozen=True)
class KernelCheck:
    moved: float  # the share of trials in which the state changed
    p_value: float


def all_partitions(items: int) -> list[tuple[int, ...]]:
    """With labels numbered in order of first appearance."""
    partitions: list[tuple[int, ...]] = [(0,)]
    for _ in range(items - 1):
        partitions = [(*each, label) for each in partitions for label in range(max(each) + 2)]
    return partitions


def _values(partition: BoundPartition) -> list[tuple[int, ...]]:
    if partition.items > 9 or (partition.labelled and partition.limit**partition.items > MAX_STATES):
        raise BnplError(f"'{partition.plan.name}' has too many states to enumerate; use fewer items")
    if partition.labelled:
        return list(itertools.product(range(partition.limit), repeat=partition.items))
    return [each for each in all_partitions(partition.items) if max(each) < (partition.limit or partition.items)]


def enumerate_posterior(posterior: Posterior) -> Enumeration:
    """The exact posterior, from the JAX density. All latents must be discrete."""
    import jax

    partitions = posterior.bound.partitions
    if others := [name for name in posterior.latents if name not in partitions]:
        raise BnplError(
            f"cannot enumerate {', '.join(others)}; fix scalars with params, and fill in partly missing rows"
        )
    values = [_values(each) for each in partitions.values()]
    if math.prod(map(len, values)) > MAX_STATES:
        raise BnplError(f"the model has more than {MAX_STATES:,} states; use fewer items")
    labels = np.array([sum(parts, ()) for parts in itertools.product(*values)], np.int32)
    states = named_latents(posterior.blueprint, labels, np.zeros((len(labels), 0)))
    with jax.enable_x64(True):
        log_density = np.asarray(jax.vmap(posterior.log_density)(states))
    weights = np.exp(log_density - log_density.max())
    for name, each in partitions.items():
        if each.limit and not each.labelled:
            weights *= [math.perm(each.limit, max(row) + 1) for row in states[name]]
    kept = log_density > -np.inf
    states = {name: each[kept] for name, each in states.items()}
    return Enumeration(labels[kept], states, log_density[kept], weights[kept] / weights.sum())


def _step_from_each(
    chain: Chain,
    kernel: int,
    latent: int,
    repeats: int,
    starts: Ints2,
    by_block: Ints2,
    draws: loop.Draws,
    rng: np.random.Generator,
) -> None:
    items = np.empty(starts.shape[1], np.int32)
    for trial in range(len(starts)):
        for partition in chain.partitions:
            while partition.blocks.count:
                pick_up(partition, items[: members(partition, partition.blocks.order[0], items)])
                set_aside(partition)
            first, end = partition.first_item, partition.first_item + partition.items
            loop.seat(partition, by_block[trial, first:end], starts[trial, first:end])
        for _ in range(repeats):
            loop.run_kernel(kernel, chain.partitions[latent], rng)
        loop.record(chain, draws, trial)


_STEP_FROM_EACH = Unit(_step_from_each)


def check_kernel(
    kernel: Any,
    posterior: Posterior,
    latent: str | None = None,
    *,
    trials: int = 20_000,
    repeats: int = 1,
    seed: int = 0,
) -> KernelCheck:
    """Apply a kernel `repeats` times to each of many exact draws. It must move, and keep the posterior.

    `kernel` is a registered name or a function. Raises AssertionError if it fails.
    """
    found = find_kernel(kernel) if isinstance(kernel, str) else as_kernel(kernel)
    names = list(posterior.bound.partitions)
    if not found or not names or (latent or names[0]) not in names:
        raise BnplError(f"check_kernel needs a known kernel and one of the model's partitions ({', '.join(names)})")
    exact, rng, blueprint = enumerate_posterior(posterior), np.random.default_rng(seed), posterior.blueprint
    before = rng.choice(len(exact.labels), trials, p=exact.probabilities)
    # Half of the history is likely and half arbitrary: a kernel must be exact for any.
    past = rng.choice(len(exact.labels), _PAST_STATES, p=(exact.probabilities + 1 / len(exact.labels)) / 2)
    starts = exact.labels[before]
    by_block = np.concatenate([np.argsort(starts[:, blueprint.part(name)], axis=1) for name in names], axis=1)
    workspace, first = Workspace(blueprint), State(starts[0], np.zeros(0), np.zeros(0))

    def step(chain: Chain, rng: np.random.Generator) -> loop.Draws:
        draws, address = workspace.room_for(first, trials), found.address
        run = _STEP_FROM_EACH if found.unit else _step_from_each
        run(chain, address, names.index(latent or names[0]), repeats, starts, by_block.astype(np.int32), draws, rng)
        return draws

    draws = workspace.within_room(
        first, np.random.SeedSequence(seed, spawn_key=[1]), step, histories(blueprint, exact.labels[past])
    )
    after = exact.number_of(draws.labels)
    _require(after.min() >= 0, f"{found.name} reached a state of probability zero")
    drift = np.abs(draws.log_density - exact.log_density[after]).max()
    _require(drift < 1e-6, f"after {found.name} the running log density is off by {drift:.2g}")
    result = KernelCheck(float((before != after).mean()), _balance(before, after, exact.log_density))
    _require(result.moved > 0, f"{found.name} never moved in {trials:,} trials")
    _require(result.p_value > 1e-4, f"{found.name} does not keep the posterior (p = {result.p_value:.1g})")
    return result


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _balance(before: np.ndarray, after: np.ndarray, log_density: np.ndarray) -> float:
    """The p-value of "as many trials enter each state as leave it". Trials that stay put add no noise.

    The net flows have the Laplacian of the moves as their covariance. One chi-squared test takes all states;
    a second takes the flow towards likelier states, which is where a wrong acceptance ratio shows first.
    """
    from scipy.stats import chi2

    moves = np.zeros((len(log_density),) * 2)
    np.add.at(moves, (before, after), before != after)
    net, both = moves.sum(axis=0) - moves.sum(axis=1), moves + moves.T
    variances, directions = np.linalg.eigh(np.diag(both.sum(axis=0)) - both)
    free = variances > 1e-8
    if not free.any():
        return 1.0
    overall = chi2.sf(((directions.T @ net)[free] ** 2 / variances[free]).sum(), free.sum())
    gains = log_density[after] - log_density[before]
    return float(min(1, 2 * overall, 2 * chi2.sf(gains.sum() ** 2 / max((gains**2).sum(), 1e-12), 1)))
