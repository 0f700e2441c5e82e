"""Data with a known answer."""

import numpy as np


def graph(vertices: int, blocks: int, unequal: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Ten edges for each vertex, 70% of them inside blocks; and the blocks. Unequal sizes span a factor of 20."""
    rng = np.random.default_rng(0)
    shares = np.geomspace(1, 20 if unequal else 1, blocks)
    bounds = np.round(np.r_[0, shares.cumsum()] / shares.sum() * vertices).astype(int)
    labels = np.repeat(np.arange(blocks), np.diff(bounds))
    source = rng.integers(vertices, size=11 * vertices)
    low, high = bounds[labels[source]], bounds[labels[source] + 1]
    outside = (high + rng.integers(vertices - (high - low))) % vertices
    target = np.where(rng.random(len(source)) < 0.7, rng.integers(low, high), outside)
    pairs = np.unique((np.minimum(source, target) * vertices + np.maximum(source, target))[source != target])
    names = rng.permutation(vertices)
    edges = names[np.stack(divmod(rng.permutation(pairs)[: 10 * vertices], vertices), axis=1)]
    return edges.astype(np.int32), labels[np.argsort(names)]


def five_normals(points: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(rng.choice([8, 14, 20, 26, 33], points, p=[0.1, 0.2, 0.35, 0.25, 0.1]))


def blobs(points: int, dimensions: int = 10, blocks: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals around centres that are uniform from -10 to 10."""
    rng = np.random.default_rng(0)
    labels = rng.integers(blocks, size=points)
    return rng.normal(rng.uniform(-10, 10, (blocks, dimensions))[labels]), labels
