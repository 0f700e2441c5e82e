"""Kernels by name: bnpl's own, those that a user registers, and those of installed packages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any

from numba.core.errors import NumbaError

from bnpl.errors import BnplError, KernelError
from bnpl.kernels.change_points import change_points
from bnpl.kernels.coagulate import coagulate
from bnpl.kernels.gibbs import gibbs, random_gibbs
from bnpl.kernels.graft import graft
from bnpl.kernels.instantiated import instantiated
from bnpl.kernels.join_blocks import join_blocks
from bnpl.kernels.parallel import parallel
from bnpl.kernels.reconfigure import reconfigure
from bnpl.kernels.split_merge import jain_neal, split_merge
from bnpl.kernels.subblocks import subblocks
from bnpl.kernels.transplant import transplant
from bnpl.kernels.trees.clades import graft_clade
from bnpl.kernels.trees.inner_nodes import inner_nodes
from bnpl.kernels.trees.regraft import local_regraft, regraft
from bnpl.native.units import Unit, python_address, signature_of

ENTRY_POINTS = "bnpl.kernels"
PARTITION, RUNS, TREE = "partition", "partition into runs", "tree"


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., None]
    unit: Unit | None  # None for plain Python
    uses_history: bool = True
    built_in: bool = False
    moves: str = PARTITION

    @property
    def address(self) -> int:
        try:
            return self.unit.address if self.unit else python_address(self.function)
        except NumbaError as error:
            raise KernelError(f"the kernel '{self.name}' does not compile: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process compiles for itself."""
        if self.built_in:
            return (find_kernel, (self.name,)) if self.unit else (Kernel, tuple(vars(self).values()))
        return as_kernel, (self.function, self.name, self.moves == TREE)


def _own(function: Callable[..., None], uses_history: bool = False, moves: str = PARTITION) -> Kernel:
    return Kernel(function.__name__, function, Unit(function), uses_history, True, moves)


@cache
def parallel_on(device: str) -> Kernel:
    return Kernel("parallel", partial(parallel, device=device), None, False, True)


_BUILT_IN = {
    kernel.name: kernel
    for kernel in (
        *map(_own, (gibbs, random_gibbs, instantiated, split_merge, jain_neal, coagulate)),
        *(_own(function, uses_history=True) for function in (subblocks, reconfigure, transplant)),
        *(_own(function, moves=TREE) for function in (regraft, local_regraft, inner_nodes)),
        _own(change_points, moves=RUNS),
        parallel_on("cpu"),
    )
}
_REGISTERED: dict[str, Kernel] = {}

# For each kernel that calls for scouts, how a chain takes over what they found.
GRAFTS = {"transplant": _own(graft), "regraft": _own(graft_clade, moves=TREE)}
JOIN_BLOCKS = _own(join_blocks)


def as_kernel(function: Any, name: str | None = None, tree: bool = False) -> Kernel:
    """A function decorated with `numba.njit` is compiled; any other runs in Python."""
    if not callable(function):
        raise BnplError(f"a kernel must be a function of a partition and a random generator, not {function!r}")
    compiled = getattr(function, "py_func", None)
    unit = compiled and Unit(compiled, signature_of(regraft if tree else gibbs))
    return Kernel(name or function.__name__, function, unit, moves=TREE if tree else PARTITION)


def register_kernel(function: Any, name: str | None = None, *, tree: bool = False) -> Any:
    """Make a kernel available to `infer`, under `name` or the function's own. Works as a decorator.

    With `tree`, it is a kernel for trees.
    """
    kernel = as_kernel(function, name, tree)
    if kernel.name in _BUILT_IN or not kernel.name.isidentifier():
        raise BnplError(f"a kernel cannot be named '{kernel.name}'; choose a new identifier")
    _REGISTERED[kernel.name] = kernel
    return function


def find_kernel(name: str) -> Kernel | None:
    if name not in _BUILT_IN and name not in _REGISTERED:
        for entry in entry_points(group=ENTRY_POINTS, name=name):
            register_kernel(entry.load(), name)
    return _BUILT_IN.get(name) or _REGISTERED.get(name)


def kernel_names() -> list[str]:
    return [*_BUILT_IN, *_REGISTERED, *(entry.name for entry in entry_points(group=ENTRY_POINTS))]
