"""Rewrite a Dirichlet or Pitman-Yor process as a partition of its draws and one atom for each block.

    G ~ DP(alpha, base)                      G ~ CRP(N, alpha)
    theta[i] ~ G for i in N          =>      theta[k] ~ base for k in G
    ... theta[i] ...                         ... theta[G[i]] ...

The items of the partition are the draws of all statements that read `G`, in order.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from bnpl.compiler.plan import Reader, arguments_of, mean_of, refusal, target_names
from bnpl.distributions import DISTRIBUTIONS
from bnpl.syntax.tree import Binary, Call, Draw, Expr, Name, Node, Number, Range, Reduction, Report
from bnpl.syntax.walk import call, indexed, reference, rewrite


@dataclass(frozen=True)
class _Drawn:
    measure: str
    atom: str
    first_item: Expr | None
    sizes: tuple[Expr, ...]


def measures_to_partitions(
    draws: tuple[Draw, ...], reports: tuple[Report, ...], data: Collection[str]
) -> tuple[tuple[Draw, ...], tuple[Report, ...], dict[str, tuple[Reader, ...]]]:
    """The draws, the reports, and the readers of each measure."""
    drawn: dict[str, _Drawn] = {}
    readers: dict[str, tuple[Reader, ...]] = {}
    result: list[Draw] = []
    for statement in draws:
        if isinstance(statement.law, Call) and DISTRIBUTIONS[statement.law.name].makes == "measure":
            result += _partition_and_atoms(statement, draws, data, drawn)
            readers[statement.target.name] = tuple(
                Reader(tuple(target.name for target in each.targets), _sizes(each, data))
                for each in _readers(statement, draws)
            )
        elif isinstance(statement.law, Call):
            result.append(statement)

    def through_partition(node: Node) -> Expr | None:
        name, indices = reference(node) or ("", ())
        if name not in drawn:
            return None
        source, indices = drawn[name], tuple(rewrite(index, through_partition) for index in indices)
        if len(indices) < len(source.sizes):
            raise refusal(node.span, f"a model that uses '{name}' whole", "index it, one draw at a time")
        label = indexed(node, source.measure, (_item(node, source, indices),))
        return indexed(node, source.atom, (label, *indices[len(source.sizes) :]))

    def in_report(node: Node) -> Expr | None:
        measure = reference(node.arguments[0].value) if isinstance(node, Call) and node.name == "mean" else None
        if measure and measure[0] in readers:
            if not readers[measure[0]]:
                raise refusal(node.span, f"the mean of '{measure[0]}'", "nothing is drawn from it")
            return Name(node.span, mean_of(measure[0]))
        name, indices = reference(node) or ("", ())
        if name in drawn and (open_sizes := drawn[name].sizes[len(indices) :]):
            names = [Name(node.span, f"{name}'axis{axis}") for axis in range(len(open_sizes))]
            ranges = tuple(Range(node.span, (each,), None, None, size) for each, size in zip(names, open_sizes))
            entry = rewrite(indexed(node, name, (*indices, *names)), through_partition)
            return Reduction(node.span, "array", entry, ranges)
        return through_partition(node)

    return (
        tuple(replace(each, law=rewrite(each.law, through_partition)) for each in result),
        tuple(replace(each, value=rewrite(each.value, in_report)) for each in reports),
        {name: own for name, own in readers.items() if own},
    )


def _readers(measure: Draw, draws: tuple[Draw, ...]) -> list[Draw]:
    return [each for each in draws if each.law == Name(measure.span, measure.target.name)]


def _partition_and_atoms(
    measure: Draw, draws: tuple[Draw, ...], data: Collection[str], drawn: dict[str, _Drawn]
) -> list[Draw]:
    name, given = measure.target.name, arguments_of(measure)
    base = given.pop("base")
    if measure.target.indices or not isinstance(base, Call):
        raise refusal(
            measure.span, f"the hierarchical measure '{name}'", "only a single DP or PitmanYor can be drawn from"
        )
    readers = _readers(measure, draws)
    if not readers:
        return []
    total: Expr | None = None
    for reader in readers:
        sizes = _sizes(reader, data)
        for target, atom in zip(reader.targets, readers[0].targets):
            drawn[target.name] = _Drawn(name, atom.name, total, sizes)
        count = sizes[0] if sizes else Number(reader.span, 1)
        for size in sizes[1:]:
            count = Binary(reader.span, "*", count, size)
        total = Binary(reader.span, "+", total, count) if total else count
    assert total
    block = Name(measure.span, "block'")
    atoms = tuple(replace(target, indices=(block,)) for target in readers[0].targets)
    blocks = Range(measure.span, (block,), None, None, Name(measure.span, name))
    partition = replace(measure, law=call(measure.law, "CRP", total, **given))
    return [partition, Draw(measure.span, atoms, base, None, (blocks,))]


def _sizes(reader: Draw, data: Collection[str]) -> tuple[Expr, ...]:
    name = reader.target.name
    if name in data:
        raise refusal(reader.span, f"'{name}'", "data drawn straight from a measure need a likelihood around each atom")
    highs = {index.name: each.high for each in reader.ranges for index in each.names}
    if any(each.relation or each.low for each in reader.ranges) or sorted(target_names(reader)) != sorted(highs):
        raise refusal(reader.span, f"'{name}'", "draws from a measure must fill a whole array")
    return tuple(highs[index] for index in target_names(reader))


def _item(use: Node, source: _Drawn, indices: tuple[Expr, ...]) -> Expr:
    if len(source.sizes) == 1 and not source.first_item and isinstance(indices[0], Name):
        return indices[0]
    item: Expr = Number(use.span, 0)
    for index, size in zip(indices, source.sizes):
        item = Binary(use.span, "+", Binary(use.span, "*", item, size), call(use, "index below", index, size))
    return Binary(use.span, "+", source.first_item, item) if source.first_item else item
