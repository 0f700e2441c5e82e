"""One partition that stands for the draws, and how sure each item's place in it is. Draws are rows of labels."""

from dataclasses import dataclass

import numpy as np

from bnpl.errors import BnplError
from bnpl.generative.structures import by_first_appearance
from bnpl.results.partition_search import Search, descend

MAX_COCLUSTERED = 20_000

_LABELS = 1_000_000  # of the draws that are used
_LEAST_DRAWS, _MOST_DRAWS = 16, 2000
_BREAK_UPS = 50


@dataclass(frozen=True)
class Estimate:
    labels: np.ndarray
    certainty: np.ndarray


def spaced(draws: np.ndarray, count: int) -> np.ndarray:
    return draws if len(draws) <= count else draws[np.linspace(0, len(draws) - 1, count).astype(int)]


def estimate(draws: np.ndarray, likeliest: np.ndarray, most_blocks: int = 0) -> Estimate:
    """Minimise the expected variation of information, from several starts. `likeliest` is one of them."""
    items, rng = draws.shape[1], np.random.default_rng(0)
    draws = spaced(draws, int(np.clip(_LABELS // items, _LEAST_DRAWS, _MOST_DRAWS)))
    sizes, counts = np.concatenate([np.bincount(each) for each in draws]), np.arange(items + 2.0)
    fixed = {
        "lists": np.ascontiguousarray(_numbered_across(draws).T),
        "starts": sizes.cumsum() - sizes,
        "growth": np.diff(counts * np.log(counts.clip(1))),
    }
    starts = [likeliest, np.full(items, -1), np.zeros(items)]
    starts += [each for draw in spaced(draws, 4) for each in (draw, starts[1])]
    best = (np.inf, likeliest)
    for start in starts[: max(3, 2 * _LABELS // draws.size)]:
        lengths = {"lengths": len(sizes), "blocks": draws.size, "overlaps": draws.size}
        lengths |= dict.fromkeys(("sizes", "gains", "touched"), items + 1)
        blank = {name: np.zeros(length, np.int32) for name, length in lengths.items()}
        search = Search(**fixed, **blank, labels=np.full(items, -1), room=most_blocks or items, spare=0, loss=0.0)
        descend(search, start if start.min() < 0 else by_first_appearance(start), rng.permutation(items), _BREAK_UPS)
        best = min(best, (search.loss, search.labels.copy()), key=lambda each: round(each[0], 8))
    labels = by_first_appearance(best[1])
    batches = np.array_split(draws, min(len(draws), 1 + draws.size // _LABELS))
    matched = sum((_times_matched(_numbered_across(each), labels) for each in batches), np.zeros(items))
    return Estimate(labels, matched / len(draws))


def modal_labels(draws: np.ndarray) -> Estimate:
    """Where labels differ from one another, each item takes its likeliest."""
    shares = np.array([(draws == label).mean(axis=0) for label in range(draws.max() + 1)])
    return Estimate(shares.argmax(axis=0), shares.max(axis=0))


def _numbered_across(draws: np.ndarray) -> np.ndarray:
    """So that no two draws share a label."""
    blocks = draws.max(axis=1).astype(np.int32) + 1
    return draws + (blocks.cumsum(dtype=np.int32) - blocks)[:, None]


def _times_matched(lists: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """In how many draws an item's block matches its estimated one: each is the other's largest part."""
    blocks = labels.max() + 1
    pairs, first, of_item, overlaps = np.unique(lists.astype(np.int64) * blocks + labels, True, True, True)
    matched = np.ones(len(pairs), bool)
    for group in (pairs // blocks, first // len(labels) * blocks + pairs % blocks):
        largest = np.zeros(group.max() + 1, np.int64)
        np.maximum.at(largest, group, overlaps)
        matched &= overlaps == largest[group]
    return matched[of_item.reshape(lists.shape)].sum(axis=0)


def coclustering(draws: np.ndarray, most_work: float = 1e11) -> np.ndarray:
    items = draws.shape[1]
    if items > MAX_COCLUSTERED:
        raise BnplError(f"co-clustering takes at most {MAX_COCLUSTERED:,} items; choose some with items=")
    blocks = min(items, int(draws.max()) + 1)
    draws, total = spaced(draws, max(100, int(most_work / items**2 / blocks))), np.zeros((items, items))
    step = max(1, 4 * _LABELS // (items * blocks))
    for first in range(0, len(draws), step):
        part = draws[first : first + step]
        used, columns = np.unique(_numbered_across(part), return_inverse=True)
        member = np.zeros((items, len(used)), np.float32)
        member[np.arange(items), columns.reshape(part.shape)] = 1
        total += member @ member.T
    return total / len(draws)


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    def pairs(labels: np.ndarray) -> float:
        sizes = np.unique(labels, return_counts=True)[1] * 1.0
        return float((sizes * (sizes - 1)).sum() / 2)

    both, own, other = pairs(first.astype(np.int64) * (second.max() + 1) + second), pairs(first), pairs(second)
    expected = own * other / max(1, len(first) * (len(first) - 1) / 2)
    return 1.0 if own == other == both else (both - expected) / ((own + other) / 2 - expected)
