"""Real spherical harmonics up to the second band, in the order and with the signs that three.js uses."""

import numpy as np

from .arrays import Floats

# Radiance coefficients times these are those of irradiance / pi (Ramamoorthi and Hanrahan 2001).
COSINE_LOBE = np.repeat([1, 2 / 3, 1 / 4], [1, 3, 5])


def basis(directions: Floats) -> Floats:
    """(directions, 9)."""
    x, y, z = directions.T
    terms = [np.ones_like(x), y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y]
    return np.stack(terms, 1) * np.sqrt(np.array([4, 12, 12, 12, 60, 60, 5, 60, 15]) / (16 * np.pi))


def even_directions(count: int) -> Floats:
    """A Fibonacci spiral over the sphere."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1)
