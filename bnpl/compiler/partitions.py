"""Find the partitions: draws from a partition prior, and latent categorical labels."""

from collections.abc import Collection

from bnpl.compiler.plan import Partition, arguments_of, law_of, refusal, target_names
from bnpl.distributions import DISTRIBUTIONS
from bnpl.structures import BY_LAW, DIRICHLET_LABELS, KNOWN_WEIGHTS
from bnpl.syntax.tree import Draw, Name
from bnpl.syntax.walk import index_names, mentions


def find_partitions(
    draws: tuple[Draw, ...], data: Collection[str]
) -> tuple[tuple[Partition, ...], list[Draw], dict[str, str]]:
    """The partitions, the other latent draws, and the label weights that were integrated out."""
    latents = [each for each in draws if each.target.name not in data]
    partitions: list[Partition] = []
    weights: dict[str, str] = {}
    for statement in latents:
        name, law = statement.target.name, law_of(statement)
        makes = DISTRIBUTIONS[law.name].makes
        whole = sorted(target_names(statement)) == sorted(index_names(statement.ranges))
        if not whole or any(each.low for each in statement.ranges):
            raise refusal(statement.span, f"'{name}'", "a latent array must be drawn whole, in one statement")
        if makes == "partition":
            given = arguments_of(statement)
            partitions.append(Partition(name, BY_LAW[law.name], given["N"], law, statement.given, steps=given.get("T")))
        elif law.name == "Categorical":
            partitions.append(_labels(statement, draws, weights))
        elif makes not in ("number", "tree", "weights"):
            raise refusal(law.name_span, f"'{name}'", f"there is no kernel for {law.name}")
    taken = {each.name for each in partitions} | set(weights)
    return tuple(partitions), [each for each in latents if each.target.name not in taken], weights


def _labels(statement: Draw, draws: tuple[Draw, ...], weights: dict[str, str]) -> Partition:
    name, probabilities = statement.target.name, arguments_of(statement)["p"]
    indices = index_names(statement.ranges)
    if len(indices) != 1:
        raise refusal(statement.span, f"'{name}'", f"latent labels need one index, as in '{name}[i] ~ ... for i in N'")
    if mentions(probabilities) & set(indices):
        raise refusal(
            probabilities.span, f"'{name}'", "the probabilities of latent labels must be the same for all items"
        )
    items = statement.ranges[0].high
    prior = next((each for each in draws if Name(each.span, each.target.name) == probabilities), None)
    if not prior or law_of(prior).name != "Dirichlet":
        return Partition(name, KNOWN_WEIGHTS, items, law_of(statement), finite=True)
    for other in draws:
        if other is not statement and prior.target.name in mentions(other.law):
            reason = f"it has a second use on line {other.span.line}, so it cannot be integrated out"
            raise refusal(prior.target.span, f"'{prior.target.name}'", reason)
    weights[prior.target.name] = f"Dirichlet weights of {name}"
    return Partition(name, DIRICHLET_LABELS, items, law_of(prior), finite=True)
