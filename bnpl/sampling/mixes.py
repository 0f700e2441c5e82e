"""Which kernels run on each partition: as the user says, or by default."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bnpl.binding.bound import BoundModel
from bnpl.compiler.plan import Plan
from bnpl.errors import BnplError, ModelError, Source, suggest
from bnpl.kernels.parallel import find_device
from bnpl.kernels.registry import PARTITION, RUNS, TREE, Kernel, find_kernel, kernel_names, parallel_on
from bnpl.syntax.parser import parse_mix
from bnpl.syntax.tree import Name, Repeat

MAX_STEPS = 1000
MAX_TIMES = 1_000_000
LARGE = 2000  # items

_A_MIXTURE = "a mixture, in which an observation reads one label"

# The default kernels, and the share of the work that each starts with.
DEFAULT_SHARES = {
    PARTITION: {
        "instantiated": 0.15,
        "gibbs": 0.07,
        "split_merge": 0.03,
        "coagulate": 0.02,
        "subblocks": 0.11,
        "reconfigure": 0.06,
        "transplant": 0.56,
    },
    TREE: {"regraft": 0.6, "local_regraft": 0.25, "inner_nodes": 0.15},
    RUNS: {"change_points": 1.0},
}


@dataclass(frozen=True)
class Move:
    latent: str
    kernel: Kernel
    times: float
    share: float | None = None  # where the times are tuned


def choose_moves(plan: Plan, infer: Mapping[str, str] | None) -> list[Move]:
    if infer is not None and not (isinstance(infer, Mapping) and all(isinstance(text, str) for text in infer.values())):
        raise BnplError('infer must map latents to kernels, as in infer={"z": "gibbs + 10 * split_merge"}')
    mixes = {**plan.story.mixes}
    mixes |= {name: parse_mix(Source(f"infer {name}", text)) for name, text in (infer or {}).items()}
    kinds = structure_kinds(plan)
    partitions = list(kinds)
    scalars = [each.target.name for each in plan.scalars]
    for name, mix in mixes.items():
        if name in scalars and [step.name for step, _ in _flatten(mix)] != ["slice"]:
            raise ModelError(mix.span, f"'{name}' is a number, so it has one kernel only", "write 'slice'")
        if name not in partitions + scalars:
            fault = "is integrated out" if name in plan.collapsed else "is not sampled"
            raise ModelError(
                mix.span, f"'{name}' {fault}", suggest(name, partitions, f"choose among {', '.join(partitions)}")
            )
    moves = []
    for name in partitions:
        if name in mixes:
            moves += [Move(name, _kernel(step, kinds[name]), times) for step, times in _flatten(mixes[name])]
        else:
            moves += [Move(name, built_in(kernel), 1.0, share) for kernel, share in DEFAULT_SHARES[kinds[name]].items()]
    return moves


def fit_to_data(moves: list[Move], model: BoundModel, device: str | None) -> list[Move]:
    """Swap the default sweeps for those that suit large data or a device."""
    fitted = []
    for move in moves:
        name, kernel = move.kernel.name, move.kernel
        if name == "parallel" and not _is_mixture(model, move.latent):
            raise BnplError(f"'parallel' cannot move '{move.latent}'; it needs {_A_MIXTURE}")
        if name == "parallel" or (device and move.share and name == "instantiated" and _is_mixture(model, move.latent)):
            kernel = parallel_on(device or "cpu")
        elif move.share and name == "gibbs" and model.partitions[move.latent].items >= LARGE:
            kernel = built_in("random_gibbs")
        fitted.append(replace(move, kernel=kernel))
    if device:
        if all(move.kernel.name != "parallel" for move in fitted):
            raise BnplError(
                f"nothing would run on the device; it needs {_A_MIXTURE}, and the default kernels or 'parallel'"
            )
        find_device(device)
    return fitted


def _is_mixture(model: BoundModel, name: str) -> bool:
    terms = [(table, term) for table in model.tables for term in table.terms if name in term.cell_map.slots]
    return not model.tree_over(name) and all(
        table.family.draw and len(term.cell_map.slots) == 1 for table, term in terms
    )


def structure_kinds(plan: Plan) -> dict[str, str]:
    kinds = {each.name: RUNS if each.steps else PARTITION for each in plan.partitions}
    return kinds | {each.name: TREE for each in plan.trees}


def built_in(name: str) -> Kernel:
    kernel = find_kernel(name)
    assert kernel
    return kernel


def _kernel(name: Name, kind: str) -> Kernel:
    if kernel := find_kernel(name.name):
        # A user's kernel for partitions may well keep the runs whole; the audit shows if it does not.
        if kernel.moves != kind and (kernel.built_in or TREE in (kind, kernel.moves)):
            message = f"'{name.name}' moves a {kernel.moves}, not a {kind}"
            raise ModelError(name.span, message, f"use {', '.join(DEFAULT_SHARES[kind])}")
        return kernel
    remedy = suggest(name.name, kernel_names(), f"the kernels are {', '.join(kernel_names())}")
    raise ModelError(name.span, f"unknown kernel '{name.name}'", remedy)


def _flatten(mix: Repeat) -> list[tuple[Name, float]]:
    """Steps in order. Several steps that repeat are written out, so that they still take turns."""
    if isinstance(mix.body, Name):
        return [(mix.body, 1.0)]
    steps = [step for part in mix.body for step in _flatten(part)]
    if not mix.times > 0:
        raise ModelError(mix.span, "a kernel must run more than 0 times", "remove it")
    turns = 1 if len(steps) == 1 else max(1, round(mix.times))
    if turns * len(steps) > MAX_STEPS or any(times * mix.times / turns > MAX_TIMES for _, times in steps):
        raise ModelError(
            mix.span, f"a mix may have {MAX_STEPS:,} steps, each repeated {MAX_TIMES:,} times", "use fewer"
        )
    return [(name, times * mix.times / turns) for name, times in steps] * turns


def describe(moves: list[Move], latent: str) -> str:
    own = [move for move in moves if move.latent == latent]
    if own[0].share:
        return f"{', '.join(move.kernel.name for move in own)}; the mix is tuned in warm-up"
    return " + ".join(move.kernel.name if move.times == 1 else f"{move.times:g} * {move.kernel.name}" for move in own)
