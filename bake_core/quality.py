"""What each quality level spends."""

import math
from typing import NamedTuple

_USUAL_TEXELS = 1024**2


class Quality(NamedTuple):
    walks: float  # that place the radiosity surfels, for each texel
    fewest_walks: int
    patch_rays: int
    lamp_rays: int  # at most, for each sample of a texel
    texel_samples: int  # of direct light, before refining
    most_shadow_rays: int  # for each texel, in refining
    direct_noise: float  # relative error that refining aims for
    gather_effort: float  # rays for a texel that has no neighbours; 0 interpolates the patches instead
    fewest_gather_rays: int
    most_gather_rays: int
    soft_radius: float  # of the soft light's filter, as a share of the typical distance to what a texel sees

    def for_atlas(self, texels: int) -> "Quality":
        """A small atlas is quick anyway, and its filters find fewer neighbours, so each texel gets more rays."""
        more = min(max(math.sqrt(_USUAL_TEXELS / texels), 1), 4)
        return self._replace(
            gather_effort=self.gather_effort * more,
            direct_noise=self.direct_noise / more,
            soft_radius=self.soft_radius / math.sqrt(more),
        )


QUALITIES = {
    "draft": Quality(0.05, 1 << 14, 64, 4, 2, 16, 0.04, 0, 0, 0, 0),
    "standard": Quality(0.15, 1 << 17, 64, 8, 2, 128, 0.006, 40, 4, 256, 0.06),
    "high": Quality(0.8, 1 << 19, 128, 16, 4, 512, 0.003, 200, 16, 1024, 0.04),
}
