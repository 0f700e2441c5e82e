"""Files that ship with the package."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """A wheel holds `grammar/` and `stdlib/` inside the package, a checkout beside it."""
    inside = PACKAGE / folder
    return inside if inside.is_dir() else PACKAGE.parent / folder


def standard_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("stdlib").glob("*.bnp"))}
