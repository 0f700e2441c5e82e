"""From the engine's flat rows to named latents."""

import math

import numpy as np

from bnpl.engine.build import Blueprint


def named_latents(blueprint: Blueprint, labels: np.ndarray, numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Both arrays may have any leading axes, which the results keep."""
    model, lead = blueprint.model, numbers.shape[:-1]
    latents = {
        name: labels[..., blueprint.part(name)].reshape((*lead, *each.shape)) for name, each in model.structures.items()
    }
    for name, scalar in model.scalars.items():
        size = math.prod(scalar.shape)
        latents[name], numbers = numbers[..., :size].reshape((*lead, *scalar.shape)), numbers[..., size:]
    fills = {}
    for gaps in blueprint.gaps:
        centres = gaps.centre[np.isnan(gaps.rows.values)]
        fills[id(gaps)], numbers = numbers[..., : len(centres)] + centres, numbers[..., len(centres) :]
    for counts in model.counts:
        fills[id(counts)], numbers = numbers[..., : len(counts.exposures)], numbers[..., len(counts.exposures) :]
    for name, places in model.gap_places().items():
        parts = [fills[id(each)] for each in model.gaps if each.array == name]
        parts += [fills[id(each)] for each in model.counts if each.array == name]
        latents[name] = np.concatenate(parts, axis=-1)[..., np.argsort(places)]
    return latents
