"""Collapse a variable only where every use of it is proved conjugate; sample or refuse the rest."""

from dataclasses import dataclass, field

from bnpl.compiler.matching import Names, NotConjugate, Prior, match_prior, match_use
from bnpl.compiler.plan import Branch, Fork, Label, Partition, Table, Tree, Use, law_of, refusal
from bnpl.compiler.weights import not_integrable
from bnpl.distributions import DISTRIBUTIONS, arguments
from bnpl.families import Family, families, known
from bnpl.syntax.tree import Call, Draw
from bnpl.syntax.walk import mentions


@dataclass
class Outcome:
    tables: tuple[Table, ...] = ()
    scalars: tuple[Draw, ...] = ()
    direct: tuple[Branch, ...] = ()
    collapsed: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)


def collapse(
    latents: list[Draw],
    partitions: tuple[Partition, ...],
    trees: tuple[Tree, ...],
    weights: tuple[Draw, ...],
    branches: list[Branch],
) -> Outcome:
    by_name = {each.target.name: each for each in latents}
    structures = {each.name: each.law for each in partitions} | {each.name: each.law for each in trees}
    labels = set(structures)
    names = Names(
        by_name, {each.name for each in partitions}, {each.name: each for each in trees}, labels | set(by_name)
    )
    laws = {each.target.name: law_of(each) for each in (*latents, *weights)} | structures
    outcome = Outcome(collapsed={each.target.name: "block weights" for each in weights})

    for statement in reversed(latents):
        name = statement.target.name
        used = any(name in mentions(law) for law in [*laws.values(), *(each.law for each in branches)])
        read = mentions(statement.law)
        of_blocks = read & labels or not all(_can_be_sampled(by_name[each], names) for each in read & by_name.keys())
        if not used and (of_blocks or not _can_be_sampled(statement, names)):
            outcome.collapsed[name] = "nothing depends on it"
            del laws[name]

    # Arrays go before scalars, since they are what a sampler can least afford to keep.
    waiting = list(branches)
    for statement in sorted(reversed(latents), key=lambda each: (_can_be_sampled(each, names), not each.ranges)):
        if statement.target.name not in outcome.collapsed:
            _try_families(statement, names, laws, branches, waiting, outcome)

    outcome.scalars = tuple(each for each in latents if each.target.name not in outcome.collapsed)
    outcome.reasons = {each.target.name: outcome.reasons[each.target.name] for each in outcome.scalars}
    for statement in reversed(outcome.scalars):
        if not _can_be_sampled(statement, names):
            reason = f"it is not collapsed, because {outcome.reasons[statement.target.name]}"
            raise refusal(statement.target.span, f"'{statement.target.name}'", reason)
    for name, law in laws.items():
        if used_labels := mentions(law) & labels:
            raise refusal(law.span, f"'{name}'", f"its prior reads the labels of '{min(used_labels)}'")
    for branch in waiting:
        _keep_uncollapsed(branch, names, outcome)
    return outcome


def _can_be_sampled(statement: Draw, names: Names) -> bool:
    """Slice sampling takes continuous scalars, and plain arrays of them."""
    plain = not any(each.relation or mentions(each.high) & names.structures for each in statement.ranges)
    return plain and DISTRIBUTIONS[law_of(statement).name].typical is not None


def _try_families(
    statement: Draw,
    names: Names,
    laws: dict[str, Call],
    branches: list[Branch],
    waiting: list[Branch],
    outcome: Outcome,
) -> None:
    name = statement.target.name
    reasons = []
    for family in families():
        for stages in family.priors:
            if prior := match_prior(statement, stages, names):
                try:
                    table = _prove(family, prior, names, laws, branches, waiting)
                except NotConjugate as failure:
                    reasons.append(str(failure))
                    continue
                outcome.tables += (table,)
                outcome.collapsed |= dict.fromkeys(table.variables, f"{family.name} family")
                waiting[:] = [each for each in waiting if not any(each is use.branch for use in table.uses)]
                return
    outcome.reasons[name] = reasons[0] if reasons else f"no family has this {law_of(statement).name} prior"


def _prove(
    family: Family, prior: Prior, names: Names, laws: dict[str, Call], branches: list[Branch], waiting: list[Branch]
) -> Table:
    own = set(prior.names)
    for other, law in laws.items():
        if other not in own and mentions(law) & own:
            raise NotConjugate(f"the prior of '{other}' depends on it")
    readers = [each for each in branches if mentions(each.law) & own]
    if not readers:
        raise NotConjugate("no observation reads it")
    for branch in readers:
        if not any(branch is each for each in waiting):
            raise NotConjugate(f"line {branch.statement.span.line} has another variable integrated out")
    uses, factors = zip(*(match_use(branch, family, prior, names) for branch in readers))
    if len(set(factors)) > 1:
        raise NotConjugate("its uses differ in a random factor")
    _check_axes(uses, prior)
    return Table(family, prior.statements, prior.arguments, factors[0], uses)


def _structure_of(index: object) -> str | None:
    return index.tree if isinstance(index, Fork) else index.partition if isinstance(index, Label) else None


def _check_axes(uses: tuple[Use, ...], prior: Prior) -> None:
    kinds = {tuple(map(_structure_of, use.indices)) for use in uses}
    if len(kinds) > 1:
        raise NotConjugate("one of its axes is indexed in different ways")
    statement = prior.statements[-1]
    by_index = dict(zip(statement.target.indices, kinds.pop()))
    for each in statement.ranges:
        if each.relation and by_index[each.names[0]] != by_index[each.names[1]]:
            raise NotConjugate("a pair of its axes is indexed by different labels")


def _keep_uncollapsed(branch: Branch, names: Names, outcome: Outcome) -> None:
    what = f"a model with this likelihood of '{branch.statement.target.name}'"
    distribution, read = DISTRIBUTIONS[branch.law.name], mentions(branch.law) & names.random
    if branch.weights:
        raise not_integrable(branch.law, branch.weights[0][0], "the rest of this rate is not integrated out")
    if read & names.structures or (branch.conditions and read):
        reasons = [
            f"'{name}' is not collapsed, because {outcome.reasons[name]}"
            for name in sorted(read & outcome.reasons.keys())
        ]
        raise refusal(branch.law.span, what, reasons[0] if reasons else "labels must choose among conjugate parameters")
    if not distribution.log_density:
        raise refusal(branch.law.name_span, what, f"{branch.law.name} works only with a conjugate prior")
    if branch.conditions:
        use = Use(branch, known.likelihood(distribution), (), arguments(branch.law))
        outcome.tables += (Table(known.KNOWN, (), {}, None, (use,)),)
    else:
        outcome.direct += (branch,)
