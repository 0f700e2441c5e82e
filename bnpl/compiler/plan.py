"""The intermediate form. It holds expressions, not data."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from bnpl.checker.scope import Scope
from bnpl.distributions import arguments
from bnpl.errors import ModelError, Span
from bnpl.families import Family, Likelihood
from bnpl.structures import PartitionPrior
from bnpl.syntax.tree import Call, Data, Draw, Expr, Name, Param, Repeat, Report


@dataclass(frozen=True)
class Label:
    """The block of one item: `partition[item]`, or `partition[item, step]` where the items are steps of sequences."""

    partition: str
    item: Expr
    step: Expr | None = None


@dataclass(frozen=True)
class Fork:
    """`fork(tree, first, second)`. In a tree over items, each item is a block of its own under the tree's name."""

    tree: str
    first: Label
    second: Label


@dataclass(frozen=True)
class Condition:
    left: Label
    right: Label
    equal: bool


class Reading(Enum):
    """What a branch observes of each entry. A hurdle makes one branch of each of the last two kinds."""

    VALUE = auto()
    WHETHER_NONZERO = auto()
    NONZERO_VALUE = auto()


@dataclass(frozen=True)
class Branch:
    """The part of an observed statement in which some conditions on labels and on data hold."""

    statement: Draw
    law: Call
    conditions: tuple[Condition, ...] = ()
    filters: tuple[tuple[Expr, bool], ...] = ()
    reading: Reading = Reading.VALUE
    weights: tuple[tuple[str, Label], ...] = ()  # the block weights that were taken out of its rate, with their items


@dataclass(frozen=True)
class Use:
    """A branch that reads one cell of a table."""

    branch: Branch
    likelihood: Likelihood
    indices: tuple[Label | Fork | Expr, ...]
    known: Mapping[str, Expr]


@dataclass(frozen=True)
class Table:
    """Collapsed variables: one cell for each value of their indices."""

    family: Family
    priors: tuple[Draw, ...]  # all with the same indices and ranges
    arguments: Mapping[str, Expr]
    factor: Expr | None
    uses: tuple[Use, ...]

    @property
    def variables(self) -> list[str]:
        return [prior.target.name for prior in self.priors]

    @property
    def index_names(self) -> list[str]:
        return target_names(self.priors[0]) if self.priors else []


@dataclass(frozen=True)
class Partition:
    name: str
    prior: PartitionPrior
    items: Expr
    law: Call  # whose arguments the prior takes
    given: Name | None = None
    finite: bool = False
    steps: Expr | None = None  # where `items` counts sequences, the length of each


@dataclass(frozen=True)
class Tree:
    name: str
    law: Call  # with `alpha` and `discount` alone
    items: Expr | None  # its leaves are these,
    partition: str | None  # or else the blocks of this


@dataclass(frozen=True)
class Reader:
    """A statement that draws from a measure. Its entries are the next items of the measure's partition."""

    names: tuple[str, ...]
    sizes: tuple[Expr, ...]


@dataclass(frozen=True)
class Story:
    """The model as a sequence of draws, with definitions written out, measures as partitions and one spelling."""

    scope: Scope
    inputs: tuple[Data | Param, ...]
    written: tuple[Draw, ...]  # the draws before rewriting, so that errors use the user's own terms
    draws: tuple[Draw, ...]
    reports: tuple[Report, ...]
    measures: Mapping[str, tuple[Reader, ...]]  # the atoms take the names of the first reader
    mixes: Mapping[str, Repeat]

    @cached_property
    def data(self) -> dict[str, Data]:
        return {each.target.name: each for each in self.inputs if isinstance(each, Data)}

    @cached_property
    def latents(self) -> dict[str, Draw]:
        return {each.target.name: each for each in self.draws if each.target.name not in self.data}


@dataclass(frozen=True)
class Plan:
    story: Story
    observed: tuple[Draw, ...]
    partitions: tuple[Partition, ...]
    trees: tuple[Tree, ...]
    weights: tuple[Draw, ...]  # of BlockWeights, with `gamma` as their one argument
    scalars: tuple[Draw, ...]
    tables: tuple[Table, ...]
    direct: tuple[Branch, ...]  # observations that read sampled scalars at most
    collapsed: Mapping[str, str]  # each variable, and how it went
    not_collapsed: Mapping[str, str]  # each sampled scalar, and why


def target_names(statement: Draw | Report) -> list[str]:
    """The target's indices that are bare names; others give an empty string."""
    return [index.name if isinstance(index, Name) else "" for index in statement.target.indices]


def mean_of(measure: str) -> str:
    """The name that `mean(G)` takes in a report. No user can write it."""
    return f"{measure}'mean"


def law_of(statement: Draw) -> Call:
    assert isinstance(statement.law, Call)
    return statement.law


def arguments_of(statement: Draw) -> dict[str, Expr]:
    return arguments(law_of(statement))


def refusal(span: Span, what: str, reason: str) -> ModelError:
    """A valid model that no sampler here can run."""
    return ModelError(span, f"cannot sample {what} yet", reason)
