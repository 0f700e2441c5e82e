"""Held-out link prediction with the infinite relational model, by the protocol of Zhou (AISTATS 2015).

    python benchmarks/links.py nips234.npz protein230.npz

Each file holds an adjacency matrix `A`. A fifth of the pairs are hidden, and no vertex loses all its links.
"""

import argparse
from pathlib import Path

import numpy as np

import bnpl
from bnpl.prediction.scores import area_under_roc

PRIOR = {"a": 0.1, "b": 1, "alpha_shape": 0.01, "alpha_rate": 0.01}
SPLITS = 5


def hidden_pairs(links: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(len(links), 1)
    degrees, hidden = links.sum(axis=1), []
    for pair in rng.permutation(len(first)):
        ends = [first[pair], second[pair]]
        if len(hidden) < len(first) // 5 and (not links[*ends] or degrees[ends].min() > 1):
            degrees[ends] -= links[*ends]
            hidden.append(pair)
    return first[hidden], second[hidden]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    print("| Network | AUC | Standard deviation over the splits |\n|---|--:|--:|")
    for path in options.files:
        links, scores = np.load(path)["A"].astype(float), []
        np.fill_diagonal(links, 0)
        for split in range(SPLITS):
            pairs, seen = hidden_pairs(links, np.random.default_rng(split)), links.copy()
            seen[pairs] = seen.T[pairs] = np.nan
            run = bnpl.load("irm").bind({"A": seen}, PRIOR).sample(seconds=options.seconds, seed=split, progress=False)
            scores.append(area_under_roc(links[pairs], run.predict("A")[pairs]))
        print(f"| {path.stem} | {np.mean(scores):.3f} | {np.std(scores, ddof=1):.3f} |", flush=True)


if __name__ == "__main__":
    main()
