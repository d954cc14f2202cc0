"""What each quality level spends, on an atlas of the usual size."""

from typing import NamedTuple

_USUAL_TEXELS = 1024**2
_USUAL_INTRICACY, _MOST_EFFORT = 0.17, 2
_LEAST_SHARE = 0.02
_MARGIN_SAVING = 0.6  # much of a share is a margin, where the earlier light counts for most


class Quality(NamedTuple):
    walks: int  # that place the radiosity's surfels
    rough_patch_rays: int  # unguided, for each patch
    patch_rays: int  # guided
    candidates: int  # points that sites are chosen from; their spacing is the closest that sites get
    site_spacing: float  # as a share of the distance over which the light changes
    most_sites: int
    pilot_rays: int  # for each site, which tell how many more it needs
    site_noise: float  # relative error that those aim for, before sites are smoothed
    site_rays: int  # for all sites together, at most, where the light is as noisy as usual
    light_nodes: int  # of the light tree, that a group of texels samples one by one
    direct_noise: float  # relative error that shadow rays aim for, before denoising
    most_shadow_rays: int  # for one texel and node
    few_lamps_effort: int  # times the shadow rays, and the precision, where there are only a few lamps

    def for_ray_cost(self, cost: float) -> "Quality":
        """Among leaves a ray costs several times as much, and noise hardly shows."""
        return self._with_more(1 / cost)

    def for_intricacy(self, intricacy: float) -> "Quality":
        """Sites and patches must lie closer where surfaces do, so their number goes as its square."""
        more = min(max(intricacy / _USUAL_INTRICACY, 1) ** 2, _MOST_EFFORT)
        return self._with_more(more)._replace(candidates=int(self.candidates * more))

    def _with_more(self, factor: float) -> "Quality":
        """Of all that soft light is made from."""
        return self._replace(
            walks=int(self.walks * factor),
            most_sites=int(self.most_sites * factor),
            site_rays=int(self.site_rays * factor),
        )

    def for_share(self, share: float) -> "Quality":
        """For lighting only that share of the texels. They still see much of the level, which needs its patches."""
        share = max(share, _LEAST_SHARE)
        return self._replace(
            walks=int(self.walks * share**0.7),
            most_sites=int(self.most_sites * share),
            site_rays=int(self.site_rays * share * _MARGIN_SAVING),
        )

    def for_atlas(self, texels: int) -> "Quality":
        """A larger atlas shows a larger level, or finer detail, but needs far less than its share of further rays."""
        ratio = texels / _USUAL_TEXELS
        return self._with_more(ratio ** (1 / 3 if ratio > 1 else 1 / 4))._replace(
            candidates=min(int(self.candidates * max(ratio**0.5, 1)), 2 * texels),
            direct_noise=self.direct_noise * min(ratio, 16) ** 0.25,
            most_shadow_rays=self.most_shadow_rays * (4 if ratio <= 1 / 4 else 1),
        )


QUALITIES = {
    "draft": Quality(
        walks=30_000, rough_patch_rays=16, patch_rays=32, candidates=50_000, site_spacing=0.6, most_sites=15_000,
        pilot_rays=16, site_noise=0.1, site_rays=1_000_000, light_nodes=12, direct_noise=0.1, most_shadow_rays=4,
        few_lamps_effort=1,
    ),
    "standard": Quality(
        walks=256_000, rough_patch_rays=12, patch_rays=40, candidates=350_000, site_spacing=0.16, most_sites=100_000,
        pilot_rays=16, site_noise=0.008, site_rays=16_000_000, light_nodes=24, direct_noise=0.016, most_shadow_rays=16,
        few_lamps_effort=4,
    ),
    "high": Quality(
        walks=800_000, rough_patch_rays=32, patch_rays=128, candidates=800_000, site_spacing=0.12, most_sites=250_000,
        pilot_rays=64, site_noise=0.005, site_rays=100_000_000, light_nodes=32, direct_noise=0.007, most_shadow_rays=64,
        few_lamps_effort=4,
    ),
}  # fmt: skip
