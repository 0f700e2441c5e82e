"""Conjugate families. Each module of this package that defines `FAMILY` is found without being listed."""

import importlib
import pkgutil
from functools import cache

from bnpl.families.base import Family, Likelihood, Role, Stage, Statistics, dense

__all__ = ["Family", "Likelihood", "Role", "Stage", "Statistics", "dense", "families", "register_family"]


_ADDED: dict[str, Family] = {}


@cache
def _built_in() -> dict[str, Family]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return {module.FAMILY.name: module.FAMILY for module in modules if hasattr(module, "FAMILY")}


def register_family(family: Family) -> Family:
    """Let the compiler use a family that is defined outside this package."""
    _ADDED[family.name] = family
    return family


def added_families() -> list[Family]:
    return list(_ADDED.values())


def families() -> list[Family]:
    """Those that collapse more variables come first."""
    return sorted((_built_in() | _ADDED).values(), key=lambda family: -len(family.priors[0]))
