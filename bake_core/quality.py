"""What each quality level spends."""

from typing import NamedTuple


class Quality(NamedTuple):
    walks: float  # that place the radiosity surfels, for each texel
    fewest_walks: int
    patch_rays: int
    lamp_rays: int  # at most, for each sample of a texel
    texel_samples: int  # of direct light, before refining
    most_texel_samples: int
    direct_noise: float  # relative error that refining aims for
    gather_rays: int  # before refining; 0 interpolates the patches instead
    most_gather_rays: int
    gather_noise: float


QUALITIES = {
    "draft": Quality(0.1, 1 << 14, 32, 6, 1, 4, 0.06, 0, 0, 0.0),
    "standard": Quality(0.3, 1 << 17, 32, 12, 2, 16, 0.02, 4, 128, 0.02),
    "high": Quality(1.2, 1 << 19, 64, 24, 4, 64, 0.01, 16, 512, 0.005),
}
