"""Kernels by name: bnpl's own, those that a user registers, and those of installed packages."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from numba.core.errors import NumbaError

from bnpl.errors import BnplError, KernelError
from bnpl.kernels.coagulate import coagulate
from bnpl.kernels.gibbs import gibbs
from bnpl.kernels.graft import graft
from bnpl.kernels.instantiated import instantiated
from bnpl.kernels.reconfigure import reconfigure
from bnpl.kernels.split_merge import jain_neal, split_merge
from bnpl.kernels.subblocks import subblocks
from bnpl.kernels.transplant import transplant
from bnpl.native.units import Unit, python_address, signature_of

ENTRY_POINTS = "bnpl.kernels"


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., None]
    unit: Unit | None  # None for plain Python
    uses_history: bool = True
    built_in: bool = False

    @property
    def address(self) -> int:
        try:
            return self.unit.address if self.unit else python_address(self.function)
        except NumbaError as error:
            raise KernelError(f"the kernel '{self.name}' does not compile: {error}") from None


def _own(function: Callable[..., None], uses_history: bool = False) -> Kernel:
    return Kernel(function.__name__, function, Unit(function), uses_history, built_in=True)


_BUILT_IN = {
    kernel.name: kernel
    for kernel in (
        *map(_own, (gibbs, instantiated, split_merge, jain_neal, coagulate)),
        *(_own(function, uses_history=True) for function in (subblocks, reconfigure, transplant)),
    )
}
_REGISTERED: dict[str, Kernel] = {}

GRAFT = _own(graft)


def as_kernel(function: Any, name: str | None = None) -> Kernel:
    """A function decorated with `numba.njit` is compiled; any other runs in Python."""
    if not callable(function):
        raise BnplError(f"a kernel must be a function of a partition and a random generator, not {function!r}")
    compiled = getattr(function, "py_func", None)
    return Kernel(name or function.__name__, function, compiled and Unit(compiled, signature_of(gibbs)))


def register_kernel(function: Any, name: str | None = None) -> Any:
    """Make a kernel available to `infer`, under `name` or the function's own. Works as a decorator."""
    kernel = as_kernel(function, name)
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
