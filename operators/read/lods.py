"""Levels of detail: objects whose names differ only in _LOD0, _LOD1 and so on."""

from collections import defaultdict

from ..stored.roles import named_lod
from .parts import Part


def lod_places(parts: list[Part]) -> list[tuple[int, bool]]:
    """For each part, its place in its family, and whether it is the last there."""
    keys, levels = [], defaultdict(set)
    for part in parts:
        # The name of an instanced object counts within its own instance.
        named = next((obj for obj in (part.source, part.owner) if obj.lumel.use_name and named_lod(obj)), None)
        stem, level = (named and named_lod(named)) or ("", 0)
        family = stem, named and named.library, part.owner if named and named != part.owner else None
        keys.append((family, level))
        levels[family].add(level)
    ordered = {family: sorted(each) for family, each in levels.items()}
    return [(ordered[family].index(level), level == ordered[family][-1]) for family, level in keys]
