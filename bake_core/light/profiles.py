"""Lamps whose light varies with direction or distance: IES profiles, textures and Light Falloff."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats
from ..numeric.jit import helper
from ..numeric.vectors import TINY, ZERO, Vec3, along, clamp, load, scale
from ..scene import FALLOFF_DISTANCES, PATTERN_ROWS, Lamp, Profile

NO_PROFILE = -1
_NEAREST = float(np.log2(FALLOFF_DISTANCES[0]))


class Profiles(NamedTuple):
    patterns: Floats  # (profiles, rows, columns, 3) float32
    falloffs: Floats  # (profiles, distances) float32 logarithms, in which a power of the distance is a line


def distinct_profiles(lamps: list[Lamp]) -> dict[int, Profile]:
    """By their identity, in the order that they are numbered in."""
    return {id(lamp.profile): lamp.profile for lamp in lamps if lamp.profile}


def profiles_of(lamps: list[Lamp]) -> Profiles:
    found = distinct_profiles(lamps).values()
    patterns = np.array([each.pattern for each in found], np.float32).reshape(-1, PATTERN_ROWS, 2 * PATTERN_ROWS, 3)
    falloffs = np.array([each.falloff for each in found], np.float32).reshape(-1, len(FALLOFF_DISTANCES))
    return Profiles(patterns, np.log2(np.maximum(falloffs, np.float32(1e-20))))


@helper
def profile_factor(profiles: Profiles, number: int, local: Vec3, distance: float) -> Vec3:
    """`local` is the unit direction that the light leaves in, in the lamp's own space."""
    pattern, falloff = profiles.patterns[number], profiles.falloffs[number]
    y = clamp(math.acos(clamp(-local[2], -1.0, 1.0)) / math.pi * PATTERN_ROWS - 0.5, 0.0, PATTERN_ROWS - 1.001)
    x = (math.atan2(local[1], local[0]) / math.pi + 3) * PATTERN_ROWS - 0.5
    color = ZERO
    for tap in range(4):
        row, column = int(y) + (tap >> 1), int(x) + (tap & 1)
        color = along(
            color, load(pattern[row, column % (2 * PATTERN_ROWS)]), (1 - abs(y - row)) * (1 - abs(x - column))
        )
    place = math.log2(distance + TINY) - _NEAREST
    step = int(clamp(place, 0.0, len(falloff) - 2.0))
    return scale(color, 2.0 ** (falloff[step] + (place - step) * (falloff[step + 1] - falloff[step])))
