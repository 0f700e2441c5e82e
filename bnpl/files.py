"""Write a file so that one that was there stays whole, whatever goes wrong."""

import glob
import os
import secrets
from pathlib import Path

from bnpl.errors import BnplError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Fail now if `replace_file` would fail at this path."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "not a plain file"
            raise BnplError(f"cannot write {path}: it is {kind}; name a file")
        _beside(path).unlink()
    except OSError as error:
        raise BnplError(f"cannot write {path}: {error.strerror}") from None


def _beside(path: Path) -> Path:
    temporary = path.resolve().with_name(f".{path.name[:50]}.{secrets.token_hex(6)}.partial")
    temporary.touch(exist_ok=False)
    return temporary


def remove_leftovers(path: PathLike) -> None:
    """Those of a process that was killed as it wrote this file."""
    for each in Path(path).resolve().parent.glob(f".{glob.escape(Path(path).name[:50])}.{'?' * 12}.partial"):
        each.unlink(missing_ok=True)


def replace_file(path: PathLike, content: bytes | memoryview) -> None:
    check_writable(path)
    temporary = _beside(Path(path))
    try:
        with open(temporary, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(Path(path).resolve())
    except OSError as error:
        raise BnplError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)
