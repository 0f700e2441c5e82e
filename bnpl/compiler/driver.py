"""The passes, in order."""

from collections.abc import Collection

from bnpl.compiler.branches import split_branches
from bnpl.compiler.canonical import canonical_laws
from bnpl.compiler.conjugacy import collapse
from bnpl.compiler.inline import fix_scalars, inline_definitions
from bnpl.compiler.measures import measures_to_partitions
from bnpl.compiler.partitions import find_partitions
from bnpl.compiler.plan import Plan, refusal
from bnpl.compiler.trees import find_trees
from bnpl.compiler.weights import take_out_weights
from bnpl.syntax.tree import Data, Draw, Infer, Param, Program, Report


def lower(program: Program, fixed: Collection[str] = ()) -> Plan:
    """`fixed` names the values that the user sets; a random scalar among them becomes a param."""
    for statement in program:
        if isinstance(statement, Report):
            raise refusal(statement.span, "a report", "remove it, and compute the value from the draws")
    program = inline_definitions(fix_scalars(program, fixed))
    data = {each.target.name for each in program if isinstance(each, Data)}
    written = tuple(each for each in program if isinstance(each, Draw))

    draws = canonical_laws(measures_to_partitions(written, data), data)
    observed = tuple(each for each in draws if each.target.name in data)
    partitions, latents, label_weights = find_partitions(draws, data)
    trees, latents = find_trees(latents, partitions)
    random = {each.target.name for each in draws} - data
    branches = split_branches(observed, {each.name for each in partitions}, random)
    laws = [each.law for each in partitions] + [each.law for each in trees]
    weights, latents, branches = take_out_weights(latents, laws, branches, random)
    outcome = collapse(latents, partitions, trees, weights, branches)

    return Plan(
        inputs=tuple(each for each in program if isinstance(each, Data | Param)),
        written=written,
        observed=observed,
        partitions=partitions,
        trees=trees,
        weights=weights,
        scalars=outcome.scalars,
        tables=outcome.tables,
        direct=outcome.direct,
        collapsed=label_weights | outcome.collapsed,
        not_collapsed=outcome.reasons,
        mixes={each.latent.name: each.mix for each in program if isinstance(each, Infer)},
    )
