"""How the rest of the engine reaches `engine.trees`: by address, so that a model with no tree loads none of it."""

from bnpl.engine.state import Partition, Tree
from bnpl.native.structs import Ints
from bnpl.native.units import by_address

# The entries of `Tree.calls`.
LIFT, OFFER, WEIGH, WEIGH_BLOCKS, LOWER, REFRESH, DESCRIBE = range(7)


@by_address
def lift_items(address: int, tree: Tree, hand: Ints, leaf: int, emptied: bool) -> int:
    """Gather the hand and take it from its leaf, if it had one. Gives the place that an emptied leaf left."""
    raise NotImplementedError


@by_address
def offer_places(address: int, partition: Partition) -> None:
    """Offer every place for a new leaf."""


@by_address
def weigh_with_tree(address: int, partition: Partition) -> None:
    """All of `weigh`."""


@by_address
def weigh_blocks(address: int, partition: Partition) -> None:
    """Add the forks' gains to the weights of the blocks offered."""


@by_address
def lower_items(address: int, tree: Tree, leaf: int, candidate: int) -> None:
    """Add the hand to a leaf. A leaf that is not in the tree takes the candidate as its place."""


@by_address
def refresh_tree(address: int, tree: Tree) -> float:
    """Tabulate the prior for its present parameters, and give its log density."""
    raise NotImplementedError


@by_address
def describe_tree(address: int, tree: Tree, renamed: Ints, parents: Ints) -> None:
    """Write the tree as a draw. `renamed` gives the number of each block."""
