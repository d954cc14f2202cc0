"""How intricate a level is, which decides how much is spent on its soft light."""

import numpy as np
import pytest
from lumel.bake_core.light.placement import intricacy
from lumel.bake_core.numeric.sampling import samples
from lumel.bake_core.quality import QUALITIES
from lumel.bake_core.trace.rays import POINT
from support.arrays import scene_of, tracer_of


@pytest.mark.parametrize(("gap", "expected"), [(1, 2 / 3 * 0.1), (0.2, 2 / 3 * 0.5)])
def test_intricacy_under_a_ceiling(gap, expected):
    """A cosine-weighted ray meets it at gap / cosine, and the mean cosine is 2 / 3."""
    tracer = tracer_of(scene_of([(-99, -99, gap), (99, -99, gap), (0, 99, gap)], [(0, 2, 1)]))
    points = np.zeros(2000, POINT)
    points["normal"] = points["face_normal"] = (0, 0, 1)
    assert intricacy(tracer, samples(0), points, np.full(len(points), 0.1)) == pytest.approx(expected, abs=0.002)


def test_only_an_intricate_level_gets_more_and_never_over_twice_as_much():
    usual = QUALITIES["standard"]
    assert usual.for_intricacy(0.05) == usual
    assert (
        usual.site_rays < usual.for_intricacy(0.2).site_rays < usual.for_intricacy(1).site_rays == 2 * usual.site_rays
    )
