"""The passes, in order."""

from collections.abc import Collection

from bnpl.checker.scope import Scope
from bnpl.compiler.branches import split_branches
from bnpl.compiler.canonical import canonical_laws
from bnpl.compiler.conjugacy import collapse
from bnpl.compiler.inline import fix_scalars, inline_definitions
from bnpl.compiler.measures import measures_to_partitions
from bnpl.compiler.partitions import find_partitions
from bnpl.compiler.plan import Plan, Story
from bnpl.compiler.trees import find_trees
from bnpl.compiler.weights import take_out_weights
from bnpl.syntax.tree import Data, Draw, Infer, Param, Program, Report


def tell(program: Program, scope: Scope, fixed: Collection[str] = ()) -> Story:
    """`fixed` names the values that the user sets; a random scalar among them becomes a param."""
    program = inline_definitions(fix_scalars(program, fixed))
    data = {each.target.name for each in program if isinstance(each, Data)}
    written = tuple(each for each in program if isinstance(each, Draw))
    reports = tuple(each for each in program if isinstance(each, Report))
    draws, reports, measures = measures_to_partitions(written, reports, data)
    return Story(
        scope=scope,
        inputs=tuple(each for each in program if isinstance(each, Data | Param)),
        written=written,
        draws=canonical_laws(draws, data),
        reports=reports,
        measures=measures,
        mixes={each.latent.name: each.mix for each in program if isinstance(each, Infer)},
    )


def lower(story: Story) -> Plan:
    observed = tuple(each for each in story.draws if each.target.name in story.data)
    partitions, latents, label_weights = find_partitions(story.draws, story.data)
    trees, latents = find_trees(latents, partitions)
    random = set(story.latents)
    branches = split_branches(observed, {each.name for each in partitions}, random)
    laws = [each.law for each in partitions] + [each.law for each in trees]
    weights, latents, branches = take_out_weights(latents, laws, branches, random)
    outcome = collapse(latents, partitions, trees, weights, branches)
    return Plan(
        story=story,
        observed=observed,
        partitions=partitions,
        trees=trees,
        weights=weights,
        scalars=outcome.scalars,
        tables=outcome.tables,
        direct=outcome.direct,
        collapsed=label_weights | outcome.collapsed,
        not_collapsed=outcome.reasons,
    )
