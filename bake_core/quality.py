"""What each quality level spends."""

from typing import NamedTuple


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


QUALITIES = {
    "draft": Quality(0.05, 1 << 14, 64, 5, 1, 16, 0.04, 0, 0, 0),
    "standard": Quality(0.15, 1 << 17, 64, 8, 2, 128, 0.006, 40, 4, 256),
    "high": Quality(0.8, 1 << 19, 128, 16, 4, 512, 0.003, 200, 16, 1024),
}
