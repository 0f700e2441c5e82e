"""graph-tool on an edge list: `python blocks.py METHOD FILE.npz SECONDS`. It prints one number.

For `sweep`, that is vertex updates a second at the planted blocks. For `minimize` and `multiflip` it is the time to an
adjusted Rand index of 0.95. If that takes over SECONDS, SIGALRM ends the process; if it is not reached, it is inf.
"""

import signal
import sys
import time

import graph_tool.all as gt
import numpy as np


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    counts = [np.unique(each, return_counts=True)[1] * 1.0 for each in (first * len(first) + second, first, second)]
    both, own, other = ((each * (each - 1)).sum() for each in counts)
    expected = own * other / (len(first) * (len(first) - 1))
    return (both - expected) / ((own + other) / 2 - expected)


def main(method: str, path: str, seconds: str) -> float:
    gt.openmp_set_num_threads(1)
    gt.seed_rng(1)
    edges, truth = (np.load(path)[name].astype(np.int64) for name in ("edges", "labels"))
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    started, graph = time.perf_counter(), gt.Graph(directed=False)
    graph.add_vertex(len(truth))
    graph.add_edge_list(edges)
    if method == "minimize":
        state = gt.minimize_blockmodel_dl(graph, state_args={"deg_corr": False})
        return time.perf_counter() - started if adjusted_rand_index(truth, state.get_blocks().a) >= 0.95 else np.inf
    labels = truth if method == "sweep" else np.random.default_rng(1).integers(100, size=len(truth))
    state = gt.BlockState(graph, b=graph.new_vp("int", labels), deg_corr=False)
    if method == "sweep":
        state.gibbs_sweep()
        sweeps, started = max(1, 300_000 // len(truth)), time.perf_counter()
        state.gibbs_sweep(niter=sweeps)
        return sweeps * len(truth) / (time.perf_counter() - started)
    while adjusted_rand_index(truth, state.get_blocks().a) < 0.95:
        state.multiflip_mcmc_sweep(niter=1)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
