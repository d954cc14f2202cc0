"""What normal and bump maps add to the normal at each texel of a result."""

from collections.abc import Iterator

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Mapped, Result
from ..blender.rendered import InstanceKeys, has_faces, is_own_mesh, owner_of, with_rendered
from ..materials.atlas_colors import PageColors
from ..materials.closures import closure_tilt
from ..stored.instances import OWN
from ..stored.modifier import without_our_modifiers
from ..stored.plan import Plan

_ZOOM = 2


def read_tilts(context: bpy.types.Context, plan: Plan, result: Result) -> list[Floats]:
    """(side, side, 3) for each page, in world space."""
    sides = [len(page.owned) for page in result.pages]
    pages = [PageColors(side, _ZOOM, closure_tilt) for side in sides]
    pieces = {
        (target.uid, piece.key): piece.baked
        for target in plan.targets
        for piece in target.pieces
        if piece.receiver.lies_on < 0 and isinstance(piece.baked, Mapped)
    }

    def collect(items: Iterator[bpy.types.DepsgraphObjectInstance]) -> None:
        keys = InstanceKeys()
        for item in filter(has_faces, items):
            owner = owner_of(item)
            own = pieces.get((owner.session_uid, OWN)) if is_own_mesh(item) else None
            baked = pieces.get((owner.session_uid, keys.of(item)), own)
            if baked and len(baked.uvs) == len(item.object.data.loops):
                for uvs in (baked.uvs, baked.back_uvs):
                    if uvs is not None:
                        pages[baked.page].add(item, uvs)

    with without_our_modifiers(context.scene.objects):
        with_rendered(context, collect)
    encoded = (page.sample(0).reshape(side, _ZOOM, side, _ZOOM, 3) for page, side in zip(pages, sides, strict=True))
    return [np.where(pixels > 0, 4 * pixels - 2, 0).mean((1, 3)) for pixels in encoded]
