"""Values for the random variables in several draws at once, and the model's expressions evaluated in all of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnpl.binding.evaluate import Grid, evaluate
from bnpl.compiler.plan import law_of, target_names
from bnpl.distributions import DISTRIBUTIONS
from bnpl.generative.forks import ForkNumbers
from bnpl.generative.laws import Law, Rng, law_at
from bnpl.syntax.tree import Call, Conditional, Draw, Expr, Name, Node, Number, Range, Reduction, Report
from bnpl.syntax.walk import AnyNode, index_names, indexed, rewrite, with_children

DRAW = "draw'"


@dataclass
class Worlds:
    """An array over blocks or forks has as many places in each draw; `used` tells which of them exist."""

    count: int
    known: Mapping[str, Any]
    random: dict[str, Any] = field(default_factory=dict)  # with the draw as first axis
    used: dict[str, np.ndarray] = field(default_factory=dict)
    forks: dict[str, ForkNumbers] = field(default_factory=dict)

    def copy(self) -> "Worlds":
        return replace(self, random=dict(self.random), used=dict(self.used))

    def set_partition(self, name: str, labels: np.ndarray, places: int) -> None:
        self.random[name], self.used[name] = labels, block_sizes(labels, places) > 0

    def set_tree(self, name: str, parents: np.ndarray, partition: str | None) -> None:
        items = (parents.shape[1] + 1) // 2
        leaves = self.random[partition].reshape(self.count, -1) if partition else np.arange(items)
        self.forks[name] = ForkNumbers(parents, np.broadcast_to(leaves, (self.count, items)))
        self.random[name], self.used[name] = parents, self.forks[name].used

    def grid(self, indices: Mapping[str, np.ndarray] | None = None, count: int = 1) -> Grid:
        """Each draw times each of `count` points."""
        values = {**self.known, **self.random}
        values |= {f"{name}'used": each for name, each in self.used.items()}
        values |= {f"{name}'fork": each for name, each in self.forks.items()}
        spread = {name: np.tile(each, self.count) for name, each in (indices or {}).items()}
        return Grid(values, {DRAW: np.repeat(np.arange(self.count), count), **spread}, self.count * count)

    def over(self, ranges: tuple[Range, ...]) -> Grid:
        return self.grid().over(tuple(map(self.lift, ranges)))

    def value(self, expr: Expr, points: Grid) -> np.ndarray:
        return points.spread(evaluate(self.lift(expr), points))

    def law(self, statement: Draw, points: Grid) -> Law:
        return law_at(self.lift(law_of(statement)), points)

    def shape(self, statement: Draw | Report) -> tuple[int, ...]:
        highs = {name: self.lift(each).high for each in statement.ranges for name in index_names([each])}
        return tuple(Grid(self.known).size(highs[name]) for name in target_names(statement))

    def fill(self, statement: Draw | Report, points: Grid, found: np.ndarray, blank: float = 0.0) -> np.ndarray:
        """The array that a statement defines, from its values at the points of its ranges."""
        whole = np.full((self.count, *self.shape(statement), *found.shape[1:]), blank)
        orders = [target_names(statement)]
        for first, second in (index_names([each]) for each in statement.ranges if each.unordered):
            orders += [[{first: second, second: first}.get(name, name) for name in order] for order in orders]
        for order in orders:
            whole[points.indices[DRAW], *(points.indices[name] for name in order)] = found
        return whole

    def draw(self, statement: Draw, rng: Rng) -> None:
        """From its prior."""
        points, rank = self.over(statement.ranges), DISTRIBUTIONS[law_of(statement).name].ranks[0]
        found = self.law(statement, points).draw(rng) if points.count else np.zeros((0, *(1,) * rank))
        self.random[statement.target.name] = self.fill(statement, points, found)

    def lift(self, node: AnyNode) -> AnyNode:
        """Give each random variable the draw as its first index."""
        return rewrite(node, self._lifted)

    def _structure(self, each: Range) -> str | None:
        high = each.high.arguments[0].value if isinstance(each.high, Call) and each.high.name == "forks" else each.high
        return high.name if isinstance(high, Name) and high.name in self.used else None

    def _lifted(self, node: Node) -> Node | None:
        draw = Name(node.span, DRAW)
        if isinstance(node, Name):
            return indexed(node, node.name, (draw,)) if node.name in self.random else node
        if isinstance(node, Range):
            structure = self._structure(node)
            return replace(node, high=Number(node.span, self.used[structure].shape[1])) if structure else node
        if isinstance(node, Call) and node.name == "fork":
            tree, *leaves = (each.value for each in node.arguments)
            return indexed(node, f"{tree.span.text}'fork", (draw, *map(self.lift, leaves)))
        if isinstance(node, Reduction):
            lifted, neutral = with_children(node, self.lift), Number(node.span, float(node.operator == "prod"))
            for each in node.ranges:
                for name in each.names if (structure := self._structure(each)) else ():
                    exists = indexed(node, f"{structure}'used", (draw, name))
                    lifted = replace(lifted, body=Conditional(node.span, lifted.body, exists, neutral))
            return lifted
        return None


def unrepeated(draws: np.ndarray) -> np.ndarray:
    """Only the first draw, where all are views of it."""
    return draws if draws.strides[0] else draws[:1]


def block_sizes(labels: np.ndarray, places: int) -> np.ndarray:
    """By draw and label."""
    if len(own := unrepeated(labels)) < len(labels):
        return np.repeat(block_sizes(own, places), len(labels), axis=0)
    rows = labels.reshape(len(labels), -1) + places * np.arange(len(labels))[:, None]
    return np.bincount(rows.ravel(), minlength=len(labels) * places).reshape(-1, places)
