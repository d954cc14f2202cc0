"""The largest jobs that Lumel takes on. Past them it refuses at once, rather than running out of memory."""

import os

from .errors import BakeError

LARGEST_PAGE = 16_384  # texels a side
MOST_PAGES = 256
MOST_TEXELS = LARGEST_PAGE**2  # on all pages
MOST_RECEIVING_TRIANGLES = 20_000_000
MOST_PROBES = 250_000
MOST_REFLECTIONS = 32
MOST_LIGHT = 1e12  # watts, or any other figure of a light: float32 must hold its square

USUAL_FILL = 0.7  # share of a page that triangles cover
_BASE_BYTES = {"draft": 0.4e9, "standard": 0.8e9, "high": 1.9e9}  # mostly the radiosity, of an intricate level
_BYTES_PER_TRIANGLE, _BYTES_PER_TEXEL, _BYTES_PER_CHANNEL = 400, 50, 16


def memory_needed(quality: str, triangles: int, texels: int, channels: int = 3) -> float:
    """In bytes, besides Blender's own."""
    per_texel = _BYTES_PER_TEXEL + channels * _BYTES_PER_CHANNEL
    return _BASE_BYTES[quality] + triangles * _BYTES_PER_TRIANGLE + texels * per_texel


def check_memory(quality: str, triangles: int, texels: int, channels: int = 3) -> None:
    """Windows has no `sysconf`, but it refuses an allocation that is too large, where other systems kill later."""
    needed = memory_needed(quality, triangles, texels, channels)
    if hasattr(os, "sysconf") and needed > (present := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise BakeError(
            f"This bake needs about {needed / 1e9:.0f} GB of memory, and the computer has {present / 1e9:.0f}. "
            "Lower the size or the density, or bake fewer objects or layers."
        )
