"""Guides must stay useful in a region that is not evenly lit."""

import numpy as np
import pytest
from lumel.bake_core.light.guides import BINS, learned_guides, typical_light
from lumel.bake_core.numeric.pool import SerialPool


def test_one_huge_peak_leaves_a_fair_share_of_rays_for_the_other_directions():
    """A ray with a tiny chance, that finds a window, would light up a whole room."""
    sums = np.ones((2, 3, BINS), np.float32)
    sums[1, 1, 200] = 1e12
    weights = learned_guides(SerialPool(1), sums).weights[1]
    assert weights.argmax() == 200
    assert weights.min() > 0.2 * weights.mean()


def test_the_sunlit_half_of_a_region_is_typical_but_one_lucky_patch_is_not():
    parted, lucky = [1.0] * 8 + [1e-4] * 8, [30.0] + [1.0] * 14 + [0.0]
    typical = typical_light(np.array(parted + lucky), np.repeat([0, 1], 16), by_halves=True)
    assert typical[:8] == pytest.approx(1)
    assert typical[16] == pytest.approx(30 ** (1 / 15))
    assert typical[-1] == 0
