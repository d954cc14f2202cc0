"""An export, file by file. docs/export.md describes the manifest."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.numeric.arrays import Array, Floats
from ...bake_core.numeric.harmonics import COSINE_LOBE, basis, even_directions
from ...bake_core.result import DIRECTION, GROUP_PREFIX, HARMONICS, LIGHT, SHADOWMASK, Probes
from ...bake_core.settings import ExportSettings
from ..blender.arrays import data_image, read_pixels
from ..blender.object_mode import object_mode
from ..blender.scratch import NAME, Scratch
from ..stored.artists_data import forget_digests
from ..stored.probes import stored_probes
from ..stored.record import SCALE_OFFSET, holders, record_of
from ..stored.staleness import State, staleness
from .blender_part import BlenderPart, export_with_blender
from .colors import in_rec709
from .compression import compress_meshes
from .contents import Drawn, is_exported, read_contents
from .fitting import Fitter
from .flatten import flattened_page
from .folder import staging
from .glb import TO_GLTF, Glb, Json
from .image_files import automatic_scale, write_page
from .look import Surroundings, add_lamps, write_look
from .model import build_model
from .wardrobe import Wardrobe, flat_dress

MANIFEST_VERSION = 1
_MODEL, _FLAT_MODEL = "scene.glb", "scene_flat.glb"
_STRICT_ENGINES = "godot", "unity", "unreal"  # whose importers get no extension that they do not know
_LOADERS = Path(__file__).parent / "loaders"


def export(
    context: bpy.types.Context, folder: Path, settings: ExportSettings, surroundings: Callable[[], Surroundings]
) -> list[Notice]:
    """Write all that is visible and renders, with its light. Returns what the user should know."""
    with object_mode(context), Scratch() as scratch:
        context.view_layer.update()
        forget_digests()
        notices, contents = _scene_notices(context), read_contents(context)
        if all(drawn.light is None for drawn in contents):
            raise BakeError("No visible object has baked light. Bake first.")
        manifest: dict[str, Any] = {
            "version": MANIFEST_VERSION,
            "generator": "Lumel",
            "value": "irradiance / pi",
            "model": _MODEL,
        }
        try:
            with staging(folder, manifest) as stage:
                notices += _write_files(context, scratch, stage, manifest, contents, surroundings(), settings)
        except (OSError, RuntimeError) as error:
            raise BakeError(f"Could not export to {folder}: {str(error).strip()}") from error
        return _clipping(manifest) + notices


def _write_files(
    context: bpy.types.Context, scratch: Scratch, stage: Path, manifest: Json, contents: list[Drawn],
    surroundings: Surroundings,    settings: ExportSettings,
) -> list[Notice]:  # fmt: skip
    layers = {drawn.images[LIGHT]: drawn.images for drawn in contents if drawn.page}
    numbers = {page: number for number, page in enumerate(layers)}
    scale = settings.exposure_scale or (
        automatic_scale([in_rec709(read_pixels(page)) for page in layers]) if layers and settings.format == "png" else 1
    )
    manifest["pages"] = [
        _write_layers(stage, number, images, settings.format, scale) for number, images in enumerate(layers.values())
    ]
    colors = {id(drawn.light): drawn.light for drawn in contents if drawn.light is not None and not drawn.page}
    vertex_scale = max(automatic_scale([in_rec709(each) for each in colors.values()]), 1.0) if colors else 1.0
    if probes := stored_probes(context.scene):
        manifest["probes"] = _probe_entry(probes)

    manifest |= write_look(context.scene, stage, surroundings)

    fitter = Fitter(context, scratch, contents)
    materials = {fitter.of(material, drawn).material for drawn in contents for material in drawn.materials}
    part = export_with_blender(context, stage / _MODEL, materials)
    compress = compress_meshes if settings.compress else None
    if settings.flatten:
        flat = part._replace(glb=Glb(stage / _MODEL))
        manifest["flattened"] = _build_flattened(context, flat, fitter, contents, numbers)
        flat.glb.save(stage / _FLAT_MODEL, compress)
    bound = () if settings.loader in _STRICT_ENGINES else manifest["pages"]
    lightmaps = {number: _lightmap(part.glb, page["layers"][LIGHT]) for number, page in enumerate(bound)}
    build_model(context, part, contents, Wardrobe(part, fitter, numbers, vertex_scale, lightmaps).dress, vertex_scale)
    add_lamps(part.glb, surroundings.lamps)
    part.glb.save(stage / _MODEL, compress)
    manifest["objects"] = [_object_entry(drawn, numbers, vertex_scale) for drawn in contents if drawn.light is not None]
    for folder in (_LOADERS / settings.loader, *[_LOADERS / "web"] * (settings.loader in ("three", "babylon"))):
        if folder.is_dir():
            shutil.copytree(folder, stage, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return fitter.notices


def _lightmap(glb: Glb, entry: Json) -> Json:
    """A page's MOZ_lightmap, for an unlit material."""
    if entry["encoding"] == "srgb":
        return {"index": glb.add_texture({"uri": entry["file"]}), "texCoord": 1, "intensity": entry["scale"]}
    # Importers reject a texture without a source of its own.
    index = glb.add_texture(_embedded(glb, np.ones((1, 1, 3), np.float32)))
    radiance = glb.append("images", {"uri": entry["hdr"], "mimeType": "image/vnd.radiance"})
    glb.json["textures"][index]["extensions"] = {"MOZ_texture_rgbe": {"source": radiance}}
    glb.uses("MOZ_texture_rgbe")
    return {"index": index, "texCoord": 1, "intensity": 1.0}


def _embedded(glb: Glb, pixels: Floats) -> Json:
    with Scratch() as scratch:
        image = scratch.keep(data_image(NAME, pixels, float_buffer=False))
        image.pack()
        return {"bufferView": glb.add_view(image.packed_file.data), "mimeType": "image/png"}


def _write_layers(
    stage: Path, number: int, images: dict[str, bpy.types.Image], form: str, scale: float
) -> dict[str, Any]:
    """File names have no text of the user's: a light group goes by its number."""
    pixels = {name: read_pixels(image) for name, image in images.items()}
    for name in (name for name in pixels if name == LIGHT or name in HARMONICS or name.startswith(GROUP_PREFIX)):
        pixels[name] = in_rec709(pixels[name], signed=name in HARMONICS)
    if DIRECTION in pixels:
        pixels[DIRECTION][..., :3] = (pixels[DIRECTION][..., :3] - 0.5) @ TO_GLTF.T + 0.5
        pixels[HARMONICS[2]], pixels[HARMONICS[3]] = pixels[HARMONICS[3]], -pixels[HARMONICS[2]]
    groups, entries = sorted(name for name in pixels if name.startswith(GROUP_PREFIX)), {}
    for name, values in pixels.items():
        stem = f"lightmap_{number}" + (
            "" if name == LIGHT else f"_group_{groups.index(name)}" if name in groups else f"_{name}"
        )
        if name == LIGHT or name in groups:
            entries[name] = write_page(stage, stem, values[..., :3], form, scale)
            entries[name]["hdr"] = (
                entries[name] if form == "hdr" else write_page(stage, stem, values[..., :3], "hdr")
            )["file"]
        elif name in HARMONICS:
            entries[name] = write_page(stage, stem, values[..., :3], "exr")
        else:
            entries[name] = write_page(
                stage, stem, values[..., : 4 if name in (DIRECTION, SHADOWMASK) else 3], "linear_png"
            )
    if SHADOWMASK in entries:
        entries[SHADOWMASK]["lamps"] = list(record_of(images[SHADOWMASK]).get("lamps", ()))
    return {"size": images[LIGHT].size[0], "layers": entries}


def _object_entry(drawn: Drawn, numbers: dict[bpy.types.Image, int], vertex_scale: float) -> Json:
    if not drawn.page:
        return {"name": drawn.name, "vertex_scale": vertex_scale}
    entry = {"name": drawn.name, "page": numbers[drawn.page], "scale": [1, 1], "offset": [0, 0]}
    is_placed = drawn.source is None and SCALE_OFFSET in drawn.owner
    return entry | ({"blender_scale_offset": list(drawn.owner[SCALE_OFFSET])} if is_placed else {})


def _probe_entry(probes: Probes) -> dict[str, Any]:
    """In glTF's axes, as coefficients of radiance."""
    directions = even_directions(32)
    turn = np.linalg.pinv(basis(directions @ TO_GLTF.T)) @ basis(directions)

    def reordered(grid: Array) -> Array:
        return grid.swapaxes(0, 1)[::-1]

    coefficients = reordered(turn @ in_rec709(probes.coefficients, signed=True) / COSINE_LOBE[:, None])
    far_side = probes.origin + [0, (probes.valid.shape[1] - 1) * probes.spacing, 0]
    return {
        "origin": (TO_GLTF @ far_side).tolist(),
        "spacing": probes.spacing,
        "counts": coefficients.shape[2::-1],
        "valid": reordered(probes.valid).ravel().astype(int).tolist(),
        "coefficients": coefficients.round(5).reshape(-1, 27).tolist(),
    }


def _build_flattened(
    context: bpy.types.Context,
    part: BlenderPart,
    fitter: Fitter,
    contents: list[Drawn],
    numbers: dict[bpy.types.Image, int],
) -> Json:
    """Returns its entry for the manifest."""
    flattened = {page: flattened_page(context, page) for page in numbers}
    textures = {page: part.glb.add_texture(_embedded(part.glb, pixels)) for page, (pixels, _) in flattened.items()}
    others = Wardrobe(part, fitter, numbers, 1.0, {})
    flat = cache(lambda material, page: flat_dress(part.glb, material, numbers[page], textures[page]))
    build_model(
        context,
        part,
        contents,
        lambda material, drawn: flat(material, drawn.page) if drawn.page else others.dress(material, drawn),
        1.0,
    )
    return {"model": _FLAT_MODEL, "clipped": max((clipped for _, clipped in flattened.values()), default=0.0)}


def _clipping(manifest: dict[str, Any]) -> list[Notice]:
    entries = [entry for page in manifest["pages"] for entry in page["layers"].values()]
    entries += [{"file": _FLAT_MODEL, **manifest["flattened"]}] if "flattened" in manifest else []
    return [
        Notice("", f"{entry['clipped']:.2%} of the lit texels in {entry['file']} were clipped")
        for entry in entries
        if entry["clipped"]
    ]


def _scene_notices(context: bpy.types.Context) -> list[Notice]:
    hidden = [obj for obj in holders(context.scene) if not is_exported(obj)]
    notices = [Notice(obj.name, "is hidden, so it was not exported") for obj in hidden]
    return notices + staleness(context.scene, State(context)).causes()
