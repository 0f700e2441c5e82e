"""Replace each defined name by its expression, so that no definition hides conjugacy."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

from bnpl.compiler.plan import refusal
from bnpl.errors import ModelError
from bnpl.syntax.parser import MAX_DEPTH, too_deep
from bnpl.syntax.tree import (
    Binary,
    Call,
    Conditional,
    Data,
    Definition,
    Draw,
    Expr,
    Index,
    Name,
    Node,
    Number,
    Param,
    Program,
    Reduction,
    Statement,
)
from bnpl.syntax.walk import children, index_names, reference, rewrite, substitute

MAX_NODES = 5_000


def settable_scalars(program: Program) -> list[str]:
    """The random variables that a user may fix."""
    data = {each.target.name for each in program if isinstance(each, Data)}
    return [
        each.target.name
        for each in program
        if isinstance(each, Draw) and isinstance(each.law, Call) and len(each.targets) == 1
        if not each.target.indices and each.target.name not in data
    ]


def fix_scalars(program: Program, fixed: Collection[str]) -> Program:
    names = set(fixed) & set(settable_scalars(program))
    return tuple(
        Param(each.span, each.target.name, Number(each.span, float("nan")))
        if isinstance(each, Draw) and each.target.name in names
        else each
        for each in program
    )


def inline_definitions(program: Program) -> Program:
    definitions: dict[str, Definition] = {}
    serial = itertools.count()
    ordered: list[tuple[Name, ...]] = []

    def expand(node: Node) -> Expr | None:
        name, indices = reference(node) or ("", ())
        if name not in definitions:
            return None
        return _instance(definitions[name], node, tuple(rewrite(index, expand) for index in indices), ordered, serial)

    result: list[Statement] = []
    for statement in program:
        ordered[:] = [each.names for each in getattr(statement, "ranges", ()) if each.unordered]
        expanded = rewrite(statement, expand)
        _limit_size(expanded)
        if isinstance(expanded, Definition):
            definitions[expanded.target.name] = expanded
        else:
            result.append(expanded)
    return tuple(result)


def _instance(
    definition: Definition, use: Node, indices: tuple[Expr, ...], ordered: list[tuple[Name, ...]], serial: Iterator[int]
) -> Expr:
    """The definition's value at `indices`. Axes that get no index stay, as an array."""
    names = [index.name for index in definition.target.indices if isinstance(index, Name)]
    own = {name.name: replace(each, names=(name,), relation=None) for each in definition.ranges for name in each.names}
    # Whatever is bound inside gets a name that no user can write, so that no index is captured.
    fresh = {name: Name(use.span, f"{name}'{next(serial)}") for name in _bound_names(definition.value) | set(names)}
    values: dict[str, Expr] = {**fresh, **dict(zip(names, indices))}
    for each in definition.ranges:
        if each.low is not None:
            raise refusal(definition.span, "a definition that covers part of an array", "define it for all indices")
        low, high = (name.name for name in each.names) if each.unordered else ("", "")
        if each.unordered and (values[low], values[high]) not in ordered:
            # The array is symmetric, so an entry below the diagonal is the one above it.
            below = Binary(use.span, ">", values[low], values[high])
            values[low], values[high] = (
                Conditional(use.span, values[high], below, values[low]),
                Conditional(use.span, values[low], below, values[high]),
            )
    value = substitute(definition.value, values)
    if open_axes := tuple(substitute(own[name], fresh) for name in names[len(indices) :]):
        value = Reduction(use.span, "array", value, open_axes)
    if len(indices) > len(names):
        value = Index(use.span, value, indices[len(names) :])
    _limit_size(value)
    return value


def _bound_names(node: Node) -> set[str]:
    own = index_names(node.ranges) if isinstance(node, Reduction) else []
    return set(own).union(*(_bound_names(child) for child in children(node)))


def _limit_size(node: Node) -> None:
    level, count = [node], 0
    for _ in range(2 * MAX_DEPTH):
        count += len(level)
        if count > MAX_NODES:
            message = f"with its definitions written out, this has more than {MAX_NODES:,} parts"
            raise ModelError(node.span, message, "simplify it, or make constant parts params")
        level = [child for parent in level for child in children(parent)]
    if level:
        raise too_deep(node.span)
