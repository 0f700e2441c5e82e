"""Reading and rebuilding syntax trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from bnpl.syntax.tree import Argument, Call, Expr, Index, Name, Node, Range, Reduction

AnyNode = TypeVar("AnyNode", bound=Node)


def children(node: Node) -> Iterator[Node]:
    for field in fields(node):
        value = getattr(node, field.name)
        yield from (part for part in (value if isinstance(value, tuple) else (value,)) if isinstance(part, Node))


def descendants(node: Node) -> Iterator[Node]:
    """The node and everything below it, parents first."""
    yield node
    for child in children(node):
        yield from descendants(child)


def with_children(node: AnyNode, change: Callable[[Any], Any]) -> AnyNode:
    def apply(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(apply(part) for part in value)
        return change(value) if isinstance(value, Node) else value

    return replace(node, **{field.name: apply(getattr(node, field.name)) for field in fields(node)})


def rewrite(node: AnyNode, rule: Callable[[Any], Any]) -> AnyNode:
    """Replace each outermost node for which `rule` gives something other than None."""
    replacement = rule(node)
    return replacement if replacement is not None else with_children(node, lambda part: rewrite(part, rule))


def substitute(node: AnyNode, values: Mapping[str, Expr]) -> AnyNode:
    return rewrite(node, lambda part: values.get(part.name) if isinstance(part, Name) else None)


def index_names(ranges: Iterable[Range]) -> list[str]:
    return [name.name for each in ranges for name in each.names]


def mentions(*nodes: Node) -> set[str]:
    """The names that the nodes read."""
    found: set[str] = set()
    for node in nodes:
        inner = {node.name} if isinstance(node, Name) else mentions(*children(node))
        found |= inner - set(index_names(node.ranges) if isinstance(node, Reduction) else ())
    return found


def reference(expr: Node) -> tuple[str, tuple[Expr, ...]] | None:
    """The name and indices of `x`, `x[i, j]` or `x[i][j]`."""
    if isinstance(expr, Name):
        return expr.name, ()
    if isinstance(expr, Index) and (base := reference(expr.base)):
        return base[0], base[1] + expr.indices
    return None


def indexed(like: Node, name: str, indices: tuple[Expr, ...]) -> Expr:
    """`name[indices]`, placed where `like` stands."""
    base = Name(like.span, name)
    return Index(like.span, base, indices) if indices else base


def call(like: Node, name: str, *positional: Expr, **keywords: Expr) -> Call:
    """`name(...)`, placed where `like` stands."""
    given = [*((None, value) for value in positional), *keywords.items()]
    return Call(like.span, name, tuple(Argument(value.span, keyword, value) for keyword, value in given))
