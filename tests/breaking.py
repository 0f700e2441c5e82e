import importlib
import inspect
import sys
import types
import zlib


def broken_copy(name, right, wrong, monkeypatch):
    """A module of bnpl with one piece of its source replaced."""
    source = inspect.getsource(importlib.import_module(name))
    assert source.count(right) == 1
    broken = types.ModuleType(f"broken_{zlib.crc32((name + right + wrong).encode())}")
    monkeypatch.setitem(sys.modules, broken.__name__, broken)
    exec(source.replace(right, wrong), vars(broken))
    return broken
