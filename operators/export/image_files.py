"""Encoding a page and saving it."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ...bake_core.numeric.arrays import Floats
from ..blender.arrays import data_image
from ..blender.scratch import NAME, Scratch

RGBM_RANGE, RGBM_GAMMA = 34.493, 2.2  # Unity's
_HALF_MAX = 65504
_WEBP_BYTES = 0.57  # for each texel
_WEBP_STEPS = 0.025, 0.035, 0.05, 0.07  # relative, between its levels; the mean error is a quarter of that
_WEBP_TOE = 0.05  # of the median light: under this the levels are evenly spaced
_UNCLIPPED = 99.9  # percent of lit texels that an automatic exposure keeps
_SUFFIXES = {"hdr": ".hdr", "exr": ".exr", "exr_full": ".exr", "png": ".png", "rgbm": ".rgbm.png", "linear_png": ".png"}
_ENCODINGS = {"png": "srgb", "rgbm": "rgbm"}


def srgb(linear: Floats) -> Floats:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def automatic_scale(light: list[Floats]) -> float:
    """The value that white must stand for, to keep nearly all of the (..., 3) colours."""
    peaks = np.concatenate([part[..., :3].max(-1).ravel() for part in light])
    return float(np.percentile(peaks[peaks > 0], _UNCLIPPED)) if peaks.any() else 1.0


def clipped_share(colors: Floats, limit: float) -> float:
    peaks = colors[..., :3].max(-1)
    return int((peaks > limit * 1.002).sum()) / max(int(np.count_nonzero(peaks)), 1)


def _rgbm(light: Floats) -> Floats:
    share = np.clip(light / RGBM_RANGE, 0, 1)
    alpha = np.clip(np.ceil(share.max(2, keepdims=True) ** (1 / RGBM_GAMMA) * 255), 1, 255) / 255
    return np.concatenate([srgb(share / alpha**RGBM_GAMMA), alpha], 2)


def write_page(folder: Path, stem: str, pixels: Floats, form: str, scale: float = 1.0) -> dict[str, Any]:
    """Returns the file's entry for the manifest. Only an sRGB PNG uses the scale."""
    if form == "webp":
        return _write_webp(folder / f"{stem}.webp", pixels)
    path, scale = folder / (stem + _SUFFIXES[form]), {"png": scale, "rgbm": RGBM_RANGE}.get(form, 1.0)
    limit = {"png": scale, "rgbm": RGBM_RANGE, "exr": _HALF_MAX}.get(form, np.inf)
    entry = {
        "file": path.name,
        "encoding": _ENCODINGS.get(form, "linear"),
        "scale": scale,
        "clipped": clipped_share(pixels, limit),
    }
    encoded = (
        srgb(pixels / scale) if form == "png" else _rgbm(pixels) if form == "rgbm" else np.clip(pixels, -limit, limit)
    )
    with Scratch() as scratch:
        image = scratch.keep(data_image(NAME, encoded, float_buffer=path.suffix != ".png"))
        if form == "exr":  # only a scene's output settings offer half floats
            scene = scratch.plain_scene()
            output = scene.render.image_settings
            output.file_format, output.color_mode, output.color_depth = "OPEN_EXR", "RGB", "16"
            image.save_render(str(path), scene=scene)
        else:
            image.file_format = {".hdr": "HDR", ".exr": "OPEN_EXR", ".png": "PNG"}[path.suffix]
            image.save(filepath=str(path))
    return entry


def _write_webp(path: Path, light: Floats) -> dict[str, Any]:
    """Lossless, since lossy WebP halves the colour's resolution. Its levels are as fine as keeps the file small."""
    peaks = light.max(2)
    toe = _WEBP_TOE * float(np.median(peaks[peaks > 0])) if peaks.any() else 1.0
    for wanted in _WEBP_STEPS:
        step = max(wanted, math.log1p(float(peaks.max()) / toe) / 255)
        with Scratch() as scratch:
            image = scratch.keep(data_image(NAME, np.rint(np.log1p(light / toe) / step) / 255, float_buffer=False))
            image.file_format = "WEBP"
            image.save(filepath=str(path), quality=100)
        if path.stat().st_size <= _WEBP_BYTES * peaks.size:
            break
    return {"file": path.name, "encoding": "log", "scale": toe, "step": step, "clipped": 0.0}
