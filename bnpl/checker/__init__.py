"""Names, sizes, ranges, supports and the use of block labels."""

from bnpl.checker.statements import check

__all__ = ["check"]
