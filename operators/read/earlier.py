"""What a bake keeps of an earlier one: unchanged meshes' places in the atlas, and the light that is still right."""

import itertools
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Bools, Floats
from ...bake_core.result import LIGHT, SHADOWMASK
from ...bake_core.scene import EMISSION, KeptPage, Relight, Scene
from ...bake_core.settings import Settings
from ..blender.arrays import read_pixels
from ..stored.digests import digest
from ..stored.instances import MeshLight, page_areas
from ..stored.lightmaps import stored_light
from ..stored.plan import EarlierPage, Piece, Target, pieces_of, settings_facts
from ..stored.record import Holder, Layers, holders, pages_of, record_of
from ..stored.staleness import EVERYWHERE, Staleness, Thing
from .parts import Parts, part_boxes
from .scene import Reading
from .scope import Scope, Wish

_LEAST_LEFT = 0.5  # of what a page once held. With less, its charts are laid out again, and so grow


class Earlier(NamedTuple):
    scene: Scene
    targets: list[Target]  # of those that are not relit, only the ones that share a page
    pages: list[EarlierPage]


def placed_things(found: Parts, things: list[Thing]) -> list[Thing]:
    """With their boxes."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(part.owner.name for part in found.parts))}
    owner, boxes = [numbers[part.owner.name] for part in found.parts], part_boxes(found)
    low, high = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
    np.minimum.at(low, owner, boxes[:, 0])
    np.maximum.at(high, owner, boxes[:, 1])
    glowing = {material for material, info in found.infos.items() if EMISSION in info.colors}
    lights = [lamp.owner for lamp in found.lamps] + [
        part.owner for part in found.parts if glowing.intersection(part.materials)
    ]
    placed = dict(zip(numbers, map(tuple, np.hstack([low, high]).round(4).tolist()), strict=True))
    placed |= {each.name: EVERYWHERE for each in lights}
    return [thing._replace(box=thing.box or placed.get(thing.name, ())) for thing in things]


def with_earlier_bake(
    context: bpy.types.Context, reading: Reading, wish: Wish, scope: Scope, settings: Settings, stale: Staleness
) -> Earlier:
    stale = stale._replace(come=placed_things(reading.found, stale.come))
    held, changed = holders(context.scene), {thing.name for thing in stale.come}
    owners, layout = {obj.session_uid: obj for obj in held}, settings_facts(settings)["layout"]
    baked = [target for target in reading.targets if target.uid in owners and not target.by_vertex]
    homes: dict[int, list[Layers]] = {}
    places = _Places(reading.by_face)
    # A copy of a baked object has the same place. The one that has been there all along keeps it.
    for target in sorted(baked, key=lambda target: (target.relight != Relight.NONE, target.name in changed)):
        owner = owners[target.uid]
        is_suited = record_of(held[owner]).get("layout") == layout and not wish.repacks
        homes[target.uid] = pages_of(held[owner]) if is_suited else []
        places.claim(target, owner, held[owner], owner in scope.named, is_suited)

    present = page_areas(held[owners[target.uid]] for target in reading.targets if homes.get(target.uid))
    pages = _pages_to_keep(reading.targets, homes, present, settings)
    targets = _placed(reading.targets, places.pages, list(pages), stale.is_local)
    receivers = [piece.receiver for piece in pieces_of(targets)]
    stays = {receiver.page for receiver in receivers if receiver.relight != Relight.ALL and not receiver.in_crowd}
    earlier = [
        EarlierPage(
            image.session_uid,
            {name: read_pixels(each) for name, each in layers.items() if number in stays},
            list(record_of(layers.get(SHADOWMASK, image)).get("lamps", ())),
            record_of(image).get("texels", 0),
        )
        for number, (image, layers) in enumerate(pages.items())
    ]
    patched = {receiver.page for receiver in receivers if receiver.relight == Relight.NEAR_CHANGES}
    kept = [
        KeptPage(number, image.size[0], earlier[number].pixels[LIGHT][..., 1].copy() if number in patched else None)
        for number, image in enumerate(pages)
    ]
    boxes = [thing.box for thing in stale.gone + stale.come if thing.box not in ((), EVERYWHERE)]
    # Where only some objects were baked so far, baking all is no update: their texels must not stay as they are.
    unbaked = [target.name for target in targets if target.uid not in owners]
    scene = reading.scene._replace(
        receivers=receivers,
        kept_pages=tuple(kept),
        changes=np.unique(np.reshape(boxes if stale.is_known else EVERYWHERE, (-1, 2, 3)), axis=0),
        may_spill=wish.chosen is not None or (wish.updates and changed.issuperset(unbaked)),
    )
    return Earlier(scene, targets, earlier)


class _Places:
    def __init__(self, by_face: bool) -> None:
        self.pages: dict[int, Layers] = {}  # by the id of each piece that can keep its place
        self._by_face, self._taken, self._cache = by_face, set[object](), dict[bpy.types.ID, Floats]()

    def claim(self, target: Target, owner: bpy.types.Object, holder: Holder, is_named: bool, is_suited: bool) -> None:
        """Give its pieces their earlier faces, and if the settings are suited their earlier UVs."""
        stored, found = stored_light(holder, owner, self._cache), {}
        if self._by_face and not record_of(holder).get("partial"):  # it was baked whole, and stays so
            for piece in target.pieces:
                piece.receiver = piece.receiver._replace(faces=None)
        for _, same in itertools.groupby(target.pieces, lambda piece: piece.key):
            pieces = list(same)
            versions = [
                (piece, light)
                for piece in pieces
                if (light := stored.get((piece.key, len(piece.mesh.corner_vertices))))
                and light.images
                and light.images[LIGHT].size[0]
            ]
            for piece, light in versions:
                _keep_faces(piece, light, is_named)
            if not (is_suited and len(versions) == len(pieces) and all(_covers(*each) for each in versions)):
                continue
            for piece, light in versions:
                if (place := (light.images[LIGHT], digest(light.values))) not in self._taken:
                    self._taken.add(place)
                    found[id(piece)] = light.images
                    piece.receiver = piece.receiver._replace(kept_uvs=light.values[[0, -1]])
        # One that is not relit moves to the new page only if all its light is accounted for.
        if target.relight != Relight.NONE or len(found) == len(stored):
            self.pages |= found


def _lit_faces(piece: Piece, light: MeshLight) -> Bools:
    """A face without texels has all its corners in one place."""
    corners = (light.values[0] @ [1, 1j])[piece.mesh.triangles]
    return np.bincount(piece.mesh.faces, (corners[:, 0] != corners[:, 1]) | (corners[:, 0] != corners[:, 2])) > 0


def _keep_faces(piece: Piece, light: MeshLight, is_named: bool) -> None:
    """In Edit Mode, or if it is only updated, a piece that was baked in part keeps the faces that it had."""
    wanted = piece.receiver.faces
    if light.is_partial and not (is_named and wanted is None):
        lit = _lit_faces(piece, light)
        piece.receiver = piece.receiver._replace(faces=lit if wanted is None else lit | wanted)


def _covers(piece: Piece, light: MeshLight) -> bool:
    """Whether the earlier charts suit its shape and the faces that it is to have."""
    wanted = piece.receiver.faces
    has_faces = not light.is_partial or (wanted is not None and np.array_equal(wanted, _lit_faces(piece, light)))
    return has_faces and light.shape == piece.shape


def _pages_to_keep(
    targets: list[Target], homes: dict[int, list[Layers]], present: dict[bpy.types.Image, Floats], settings: Settings
) -> dict[bpy.types.Image, Layers]:
    """Those of the objects that are relit, and for objects that have none the emptiest of the others."""
    every = {
        page[LIGHT]: page
        for pages in homes.values()
        for page in pages
        if settings.density or present[page[LIGHT]][0] >= _LEAST_LEFT * record_of(page[LIGHT]).get("texels", 0)
    }
    relit = [target for target in targets if target.relight != Relight.NONE and not target.by_vertex]
    wanted = {page[LIGHT] for target in relit for page in homes.get(target.uid, ())}
    if every and not all(homes.get(target.uid) for target in relit):
        wanted.add(max(every, key=lambda image: image.size[0] ** 2 - present[image][0]))
    return {image: every[image] for image in sorted(wanted & every.keys(), key=lambda image: image.name)}


def _placed(
    targets: list[Target], places: dict[int, Layers], pages: list[bpy.types.Image], is_local: bool
) -> list[Target]:
    numbers = {image: number for number, image in enumerate(pages)}
    for target in targets:
        for piece in target.pieces:
            page = numbers.get(places.get(id(piece), {}).get(LIGHT))
            relight = target.relight if is_local or target.relight == Relight.NONE else Relight.ALL
            if page is None:
                piece.receiver = piece.receiver._replace(kept_uvs=None, relight=Relight.ALL)
            else:
                piece.receiver = piece.receiver._replace(page=page, relight=relight)
        if target.relight == Relight.NONE:
            target.pieces = [piece for piece in target.pieces if piece.receiver.kept_uvs is not None]
    return [target for target in targets if target.pieces]
