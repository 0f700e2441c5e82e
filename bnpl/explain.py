"""What `bnpl check` says about a model and its data."""

import numpy as np

from bnpl.binding.bound import BoundModel
from bnpl.compiler.plan import Plan
from bnpl.data.arrays import nonzero
from bnpl.errors import plural
from bnpl.sampling.mixes import Move, describe


def explain(plan: Plan, moves: list[Move], bound: BoundModel | None) -> str:
    collapsed = [f"{name}: {how}" for name, how in plan.collapsed.items()]
    sampled = [f"{each.name}: {each.prior.name} partition, by {describe(moves, each.name)}" for each in plan.partitions]
    sampled += [
        f"{each.name}: Fragmentation tree over {f'the blocks of {each.partition}' if each.partition else 'items'}, "
        f"by {describe(moves, each.name)}"
        for each in plan.trees
    ]
    sampled += [f"{name}: by slice sampling; not collapsed, because {why}" for name, why in plan.not_collapsed.items()]
    data = []
    if bound:
        sampled += [
            f"{name}: {plural(len(places), 'missing value')}, "
            f"by {'Metropolis steps' if any(each.array == name for each in bound.counts) else 'Gibbs sampling'}"
            for name, places in bound.gap_places().items()
        ]
        for name, array in bound.inputs.arrays.items():
            values = nonzero(array)[1]
            missing = int(np.isnan(values).sum())
            shape = " x ".join(f"{length:,}" for length in array.shape) or "one number"
            data.append(f"{name}: {shape}, {len(values) - missing:,} not zero, {missing:,} missing")
        data += [f"{name} = {size.astype(int).tolist()}" for name, size in bound.inputs.sizes.items()]
    sections = {"Data": data, "Integrated out": collapsed, "Sampled": sampled}
    return "\n".join(
        f"{title}\n" + "\n".join(f"  {line}" for line in lines) for title, lines in sections.items() if lines
    )
