"""An export, file by file. docs/export.md describes the manifest."""

import shutil
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.numeric.arrays import Array
from ...bake_core.numeric.harmonics import COSINE_LOBE, basis, even_directions
from ...bake_core.result import DIRECTION, GROUP_PREFIX, HARMONICS, LIGHT, SHADOWMASK, Probes
from ...bake_core.scene import TRANSMITTANCE
from ...bake_core.settings import ExportSettings
from ..blender.arrays import read_pixels
from ..blender.meshes import viewport_mesh
from ..blender.object_mode import object_mode
from ..blender.scratch import Scratch
from ..materials.info import material_info
from ..stored.digests import forget_digests
from ..stored.probes import stored_probes
from ..stored.record import IMAGE, SCALE_OFFSET, color_layer, holders, images_of, record_of, vertex_light
from ..stored.staleness import State, staleness
from .contents import Contents, contents_of, is_exported
from .flatten import flat_image, flat_material, flattened_page
from .folder import staging
from .gltf_hooks import TO_GLTF, Binding
from .image_files import automatic_scale, write_page
from .model import material_copy, write_model

MANIFEST_VERSION = 1
_MODEL, _FLAT_MODEL = "scene.glb", "scene_flat.glb"
_LOADERS = Path(__file__).parent / "loaders"
_TO_GLTF = TO_GLTF[:3, :3]


def export(context: bpy.types.Context, folder: Path, settings: ExportSettings) -> list[Notice]:
    """Write all that is visible and renders, with its light. Returns what the user should know."""
    with object_mode(context), Scratch() as scratch:
        context.view_layer.update()
        forget_digests()
        notices, contents = _scene_notices(context), contents_of(context, scratch)
        if not contents.baked:
            raise BakeError("No visible object has baked light. Bake first.")
        manifest: dict[str, Any] = {
            "version": MANIFEST_VERSION,
            "generator": "Lumel",
            "value": "irradiance / pi",
            "model": _MODEL,
        }
        try:
            with staging(folder, manifest) as stage:
                _write_files(context, stage, manifest, contents, settings)
        except (OSError, RuntimeError) as error:
            raise BakeError(f"Could not export to {folder}: {str(error).strip()}") from error
        return _clipping(manifest) + notices


def _write_files(
    context: bpy.types.Context,
    stage: Path,
    manifest: dict[str, Any],
    contents: Contents,
    settings: ExportSettings,
) -> None:
    baked = contents.baked
    layers = {obj[IMAGE]: images_of(obj) for obj in baked if images_of(obj)}
    numbers = {page: number for number, page in enumerate(layers)}
    scale = settings.exposure_scale or (
        automatic_scale([read_pixels(page) for page in layers]) if layers and settings.format == "png" else 1
    )
    manifest["pages"] = [
        _write_layers(stage, number, images, settings.format, scale) for number, images in enumerate(layers.values())
    ]
    depsgraph = context.evaluated_depsgraph_get()
    stored = [vertex_light(obj, viewport_mesh(obj, depsgraph)) for obj in baked if color_layer(obj)]
    colors = [light for light in stored if light is not None]
    vertex_scale = max(automatic_scale(colors), 1.0) if colors else 1.0
    manifest["objects"] = [_object_entry(obj, numbers, vertex_scale) for obj in baked]
    if probes := stored_probes(context.scene):
        manifest["probes"] = _probe_entry(probes)

    def lightmapped(
        scratch: Scratch, material: bpy.types.Material | None, page: bpy.types.Image
    ) -> tuple[bpy.types.Material, Binding]:
        entry = manifest["pages"][numbers[page]]["layers"][LIGHT]
        file, intensity = (entry["file"], scale) if settings.format == "png" else (entry["hdr"], 1.0)
        return material_copy(scratch, material), Binding(
            material.name if material else "Default", {"page": numbers[page]}, file, intensity
        )

    write_model(context, stage / _MODEL, contents, lightmapped, vertex_scale, flat=False)
    if settings.flatten:
        _write_flattened(context, stage, manifest, contents, numbers)
    if settings.loader != "none":
        shutil.copytree(_LOADERS / settings.loader, stage, dirs_exist_ok=True, copy_function=shutil.copyfile)


def _write_layers(
    stage: Path, number: int, images: dict[str, bpy.types.Image], form: str, scale: float
) -> dict[str, Any]:
    """File names have no text of the user's: a light group goes by its number."""
    pixels = {name: read_pixels(image) for name, image in images.items()}
    if DIRECTION in pixels:
        pixels[DIRECTION][..., :3] = (pixels[DIRECTION][..., :3] - 0.5) @ _TO_GLTF.T + 0.5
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


def _object_entry(obj: bpy.types.Object, numbers: dict[bpy.types.Image, int], vertex_scale: float) -> dict[str, Any]:
    if not images_of(obj):
        return {"name": obj.name, "vertex_scale": vertex_scale}
    entry = {"name": obj.name, "page": numbers[obj[IMAGE]], "scale": [1, 1], "offset": [0, 0]}
    return entry | ({"blender_scale_offset": list(obj[SCALE_OFFSET])} if SCALE_OFFSET in obj else {})


def _probe_entry(probes: Probes) -> dict[str, Any]:
    """In glTF's axes, as coefficients of radiance."""
    directions = even_directions(32)
    turn = np.linalg.pinv(basis(directions @ _TO_GLTF.T)) @ basis(directions)

    def reordered(grid: Array) -> Array:
        return grid.swapaxes(0, 1)[::-1]

    coefficients = reordered(turn @ probes.coefficients / COSINE_LOBE[:, None])
    far_side = probes.origin + [0, (probes.valid.shape[1] - 1) * probes.spacing, 0]
    return {
        "origin": (_TO_GLTF @ far_side).tolist(),
        "spacing": probes.spacing,
        "counts": coefficients.shape[2::-1],
        "valid": reordered(probes.valid).ravel().astype(int).tolist(),
        "coefficients": coefficients.round(5).reshape(-1, 27).tolist(),
    }


def _write_flattened(
    context: bpy.types.Context,
    stage: Path,
    manifest: dict[str, Any],
    contents: Contents,
    numbers: dict[bpy.types.Image, int],
) -> None:
    flattened = {page: flattened_page(context, contents.baked, page) for page in numbers}
    manifest["flattened"] = {
        "model": _FLAT_MODEL,
        "clipped": max((clipped for _, clipped in flattened.values()), default=0.0),
    }
    images: dict[bpy.types.Image, bpy.types.Image] = {}

    def flat(
        scratch: Scratch, material: bpy.types.Material | None, page: bpy.types.Image
    ) -> tuple[bpy.types.Material, Binding]:
        image = images.get(page) or images.setdefault(page, flat_image(scratch, flattened[page][0]))
        copy = flat_material(scratch, image, TRANSMITTANCE in material_info(material).colors)
        copy.use_backface_culling = bool(material and material.use_backface_culling)
        return copy, Binding(material.name if material else "Default", {"page": numbers[page]}, unlit=True)

    write_model(context, stage / _FLAT_MODEL, contents, flat, 1.0, flat=True)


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
