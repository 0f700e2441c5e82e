"""What a run found, and whether to believe it."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bnpl.errors import BnplError, suggest
from bnpl.results import diagnostics
from bnpl.results.diagnostics import mixing, partition_ratio, tree_ratio
from bnpl.results.record import Record
from bnpl.results.trees import LEAST_SUPPORT, Consensus, consensus

_COUNTED = {"tree": "inner nodes", "runs": "runs"}


@dataclass(frozen=True)
class Quantity:
    name: str
    mean: float
    sd: float
    low: float  # 2.5%
    high: float  # 97.5%
    rhat: float | None
    ess: float | None


@dataclass(frozen=True)
class PartitionSummary:
    name: str
    block_counts: dict[int, float]  # the posterior probability of each number of blocks
    distance_ratio: float | None
    best_draw: dict[int, list[str]]  # by label, the items of each block in the draw of highest density


@dataclass(frozen=True)
class TreeSummary:
    name: str
    distance_ratio: float | None
    consensus: Consensus
    newick: str


@dataclass(frozen=True)
class Change:
    sequence: str
    step: int  # the first of the new run
    probability: float


@dataclass(frozen=True)
class RunsSummary:
    name: str
    distance_ratio: float | None
    changes: list[Change]  # those of probability 0.1 or more, likeliest first


@dataclass(frozen=True)
class KernelSummary:
    latent: str
    kernel: str
    calls_per_iteration: float
    acceptance: float | None
    share_of_work: float


@dataclass(frozen=True)
class Findings:
    model: str
    chains: int
    draws: int
    thin: int
    warmup: int
    seed: int
    seconds: float
    converged: bool
    problems: list[str]
    advice: str
    collapsed: list[str]
    quantities: list[Quantity]
    structures: list[PartitionSummary]
    trees: list[TreeSummary]
    runs: list[RunsSummary]
    kernels: list[KernelSummary]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def findings(record: Record, only: Collection[str] = ()) -> dict[str, Any]:
    """The fields of `Findings`. `only` limits what is shown; the verdict always rests on everything."""
    for name in set(only) - set(record.kinds):
        remedy = suggest(name, record.kinds, f"it has {', '.join(record.kinds)}")
        raise BnplError(f"the run has no latent '{name}'; {remedy}")
    quantities = [("", _quantity("log density", record.log_density))]
    for name, counts in record.blocks.items():
        quantities.append((name, _quantity(f"{_COUNTED.get(record.kinds[name], 'blocks')} in {name}", counts)))
    for name, draws in record.draws.items():
        for at in np.ndindex(draws.shape[2:]) if record.kinds[name] == "scalar" else ():
            quantities.append((name, _quantity(f"{name}{list(at) if at else ''}", draws[:, :, *at])))
    ratios = {name: _ratio(record, name) for name in record.blocks}
    problems = _problems(record, [each for _, each in quantities], ratios)
    shown = {"", *(only or record.kinds)}

    def described(describe: Callable[..., Any], *kinds: str) -> list[Any]:
        own = {name: ratio for name, ratio in ratios.items() if name in shown and record.kinds[name] in kinds}
        return [describe(record, name, ratio and float(ratio.value)) for name, ratio in own.items()]

    chains, draws_kept = record.log_density.shape
    return {
        "model": record.model_name,
        "chains": chains,
        "draws": draws_kept,
        "thin": record.rounds.thin,
        "warmup": sum(record.rounds.warmup),
        "seed": record.seed,
        "seconds": record.seconds,
        "converged": not problems,
        "problems": problems,
        "advice": _advice(record) if problems else "",
        "collapsed": list(record.collapsed),
        "quantities": [each for name, each in quantities if name in shown],
        "structures": described(_partition, "partition", "labels"),
        "trees": described(_tree, "tree"),
        "runs": described(_runs, "runs"),
        "kernels": [each for each in _kernels(record) if each.latent in shown],
    }


def _quantity(name: str, trace: np.ndarray) -> Quantity:
    low, high = np.quantile(trace, [0.025, 0.975], method="nearest")
    found = mixing(trace.astype(float))
    return Quantity(name, float(trace.mean()), float(trace.std()), float(low), float(high), found.rhat, found.ess)


def _ratio(record: Record, name: str) -> diagnostics.DistanceRatio | None:
    if record.kinds[name] == "tree":
        return tree_ratio(record.draws[name], record.labels(name), record.group_of_chain)
    return partition_ratio(record.labels(name), record.group_of_chain)


def consensus_of(record: Record, name: str, least_support: float = LEAST_SUPPORT) -> Consensus:
    parents, leaves = (each.reshape(-1, each.shape[2]) for each in (record.draws[name], record.labels(name)))
    return consensus(parents, leaves, record.item_names(name), least_support)


def _tree(record: Record, name: str, ratio: float | None) -> TreeSummary:
    found = consensus_of(record, name)
    return TreeSummary(name, ratio, found, found.newick())


def change_probabilities(record: Record, name: str) -> np.ndarray:
    draws = record.draws[name]
    return np.pad((draws[..., 1:] != draws[..., :-1]).mean(axis=(0, 1)), ((0, 0), (1, 0)))


def _runs(record: Record, name: str, ratio: float | None) -> RunsSummary:
    shares, names = change_probabilities(record, name).ravel(), record.item_names(name)
    likely = [item for item in np.argsort(-shares, kind="stable") if shares[item] >= 0.1]
    parts = [names[item].rpartition("@") for item in likely]
    return RunsSummary(
        name, ratio, [Change(who, int(at), float(shares[item])) for item, (who, _, at) in zip(likely, parts)]
    )


def _partition(record: Record, name: str, ratio: float | None) -> PartitionSummary:
    counts, frequency = np.unique(record.blocks[name], return_counts=True)
    labels = record.draws[name][np.unravel_index(record.log_density.argmax(), record.log_density.shape)]
    items = np.array(record.item_names(name))
    order = np.argsort(labels, kind="stable")
    used, starts = np.unique(labels[order], return_index=True)
    blocks = {int(label): part.tolist() for label, part in zip(used, np.split(items[order], starts[1:]))}
    shares = {int(count): float(times / frequency.sum()) for count, times in zip(counts, frequency)}
    return PartitionSummary(name, shares, ratio, blocks)


def _kernels(record: Record) -> list[KernelSummary]:
    iterations = record.log_density.size * record.rounds.thin
    work = max(1, sum(each.work for each in record.kernels))
    return [
        KernelSummary(
            each.latent,
            each.kernel,
            each.calls / iterations,
            each.accepted / each.tried if each.tried else None,
            each.work / work,
        )
        for each in record.kernels
    ]


def _problems(
    record: Record, quantities: list[Quantity], ratios: dict[str, diagnostics.DistanceRatio | None]
) -> list[str]:
    if record.log_density.shape[1] < diagnostics.LEAST_DRAWS:
        return ["there are too few draws to judge"]
    problems = []
    for each in quantities:
        if each.rhat and each.rhat > diagnostics.MAX_RHAT:
            problems.append(f"the chains disagree on {each.name} (R-hat {each.rhat:.2f}, above {diagnostics.MAX_RHAT})")
        elif each.ess and each.ess < diagnostics.MIN_ESS:
            problems.append(f"{each.name} has few effective draws (ESS {each.ess:.0f}, below {diagnostics.MIN_ESS})")
    for name, ratio in ratios.items():
        if ratio and ratio.value > max(diagnostics.MAX_DISTANCE_RATIO, 1 + 3 * ratio.error):
            problems.append(
                f"the two independent groups of chains find different answers for {name} "
                f"(distance ratio {ratio.value:.2f}, above {diagnostics.MAX_DISTANCE_RATIO})"
            )
    return problems


def _advice(record: Record) -> str:
    longer = f"run longer, for example with --seconds {float(f'{max(10, 5 * record.seconds):.1g}'):.0f}"
    if record.infer:
        return (
            f"Drop the choice of kernels for {', '.join(record.infer)}, so that bnpl tunes its full mix, or {longer}."
        )
    return f"{longer.capitalize()}."
