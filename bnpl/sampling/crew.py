"""Who does the chains' rounds: by default, threads of this process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

import numpy as np

from bnpl.engine.build import Blueprint
from bnpl.engine.workspace import Workspace, loop_units
from bnpl.sampling.good_starts import start_units
from bnpl.sampling.history import histories
from bnpl.sampling.mixes import Move
from bnpl.sampling.progress import Display
from bnpl.sampling.rounds import Task, graft_kernels

Result = TypeVar("Result")


class Crew(Protocol):
    width: int  # rounds at a time

    def start(self, display: Display) -> None:
        """Do all that should not count as sampling."""

    def share(self, pool: np.ndarray) -> Any:
        """What a task takes as its `histories`."""

    def each(self, action: Callable[[Workspace, Task], Result], tasks: list[Task]) -> list[Result]: ...

    def close(self) -> None:
        """Abandon any round that is under way."""


class Threads:
    def __init__(self, blueprint: Blueprint, moves: list[Move], width: int) -> None:
        self.blueprint, self.moves, self.width = blueprint, moves, width
        self.threads = ThreadPoolExecutor(width)
        self.idle: list[Workspace] = []
        self.stop = np.zeros(1, np.int64)

    def start(self, display: Display) -> None:
        kernels = [*(move.kernel for move in self.moves), *graft_kernels(self.blueprint, self.moves).values()]
        own = [each.unit for each in kernels if each.unit and each.built_in]
        display.compile([*loop_units(), *self.blueprint.units(), *own, *start_units(self.blueprint.model)])
        for move in self.moves:
            _ = move.kernel.address
        _ = self.blueprint.terms

    def share(self, pool: np.ndarray) -> Any:
        return histories(self.blueprint, pool)

    def do(self, action: Callable[[Workspace, Task], Result], task: Task) -> Result:
        """In the calling thread, with any workspace that is free."""
        try:
            workspace = self.idle.pop()
        except IndexError:
            workspace = Workspace(self.blueprint, self.stop)
        result = action(workspace, task)
        self.idle.append(workspace)
        return result

    def each(self, action: Callable[[Workspace, Task], Result], tasks: list[Task]) -> list[Result]:
        return list(self.threads.map(self.do, [action] * len(tasks), tasks))

    def close(self) -> None:
        self.stop[0] = 1
        self.threads.shutdown(cancel_futures=True)
        self.idle.clear()
        self.blueprint.forget_terms()
