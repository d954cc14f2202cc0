"""Reading a bake as an engine would, and asking Cycles for the truth."""

import io
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from . import addon, build

UP = (0, 0, 1)


def _array(collection, name, width, dtype="f"):
    values = np.empty((len(collection), width), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def pixels(image):
    values = np.empty((image.size[1], image.size[0], 4), "f")
    image.pixels.foreach_get(values.ravel())
    return values


def bilinear(values, uvs):
    place = np.asarray(uvs) * values.shape[1::-1] - 0.5
    (x, y), (u, v) = np.floor(place).astype(int).T, (place % 1).T[..., None]
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge")
    lower, upper = (padded[row, x + 1] * (1 - u) + padded[row, x + 2] * u for row in (y + 1, y + 2))
    return lower * (1 - v) + upper * v


class _Instances:
    """Instances have no public names: their light is in Lumel's own data."""

    def __init__(self):
        self._keys = addon.module("operators.blender.rendered").InstanceKeys()
        held = addon.module("operators.stored.record").holders(bpy.context.scene)
        self._lights = {obj: addon.module("operators.stored.instances").instance_light(held[obj]) for obj in held}

    def of(self, item):
        """What stands for its object's properties, and its (sides, corners, 2 or 3) values."""
        key, light = self._keys.of(item), self._lights.get((item.parent or item.object).original)
        if light and key in light.crowd:
            return {}, light.crowd[key][None, None]
        own = light and light.on(key, addon.module("operators.blender.meshes").read_mesh(item.object.data))
        return own and (
            own.images and {"lightmap_image": own.images["light"], "lightmap_layers": own.images},
            own.values,
        )


class Shown:
    """The triangles that the viewport shows, or those of some objects."""

    def __init__(self, *objects, uv_name="Lightmap"):
        parts, self.holders, instances = [], [], _Instances()
        for item in bpy.context.evaluated_depsgraph_get().object_instances:
            holder, mesh = item.object.original, item.object.data
            if (
                item.object.type != "MESH"
                or not mesh.polygons
                or not item.show_self
                or (objects and (item.parent or item.object).original not in objects)
            ):
                continue
            matrix = np.array(item.matrix_world, float)
            loops = _array(mesh.loop_triangles, "loops", 3, "i")[:, :: -1 if np.linalg.det(matrix) < 0 else 1]
            positions = (_array(mesh.vertices, "co", 3) @ matrix[:3, :3].T + matrix[:3, 3])[
                _array(mesh.loops, "vertex_index", 1, "i")[:, 0]
            ]
            normals = _array(mesh.corner_normals, "vector", 3) @ np.linalg.pinv(matrix[:3, :3])
            uvs, colors = np.full((len(positions), 2), np.nan), np.full((len(positions), 3), np.nan)
            if uv_name in mesh.uv_layers:
                scale_offset = np.array(holder.get("lightmap_scale_offset", (1, 1, 0, 0)))
                uvs = _array(mesh.uv_layers[uv_name].uv, "vector", 2) * scale_offset[:2] + scale_offset[2:]
            backs = (
                _array(mesh.attributes["LightmapBack"].data, "vector", 2) if "LightmapBack" in mesh.attributes else uvs
            )
            if "LightmapColor" in mesh.attributes:
                colors = _array(mesh.attributes["LightmapColor"].data, "color", 4)[:, :3]
            if stored := instances.of(item):
                holder, values = stored
                uvs, backs, colors = (
                    (*values[[0, -1]], colors) if holder else (uvs, backs, values[0] + np.zeros_like(colors))
                )
            parts.append(
                (
                    positions[loops],
                    normals[loops],
                    uvs[loops],
                    backs[loops],
                    colors[loops],
                    np.full(len(loops), len(self.holders)),
                )
            )
            self.holders.append(holder)
        self.corners, self.normals, self.uvs, self.back_uvs, self.colors, self.holder = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.centre = np.nan_to_num(self.corners[0, 0])
        flat = np.nan_to_num(self.corners - self.centre).reshape(-1, 3)
        self.tree = BVHTree.FromPolygons(flat.tolist(), np.arange(len(flat)).reshape(-1, 3).tolist())

    def cast(self, origins, directions, reach=1e9):
        """The triangle that each ray hits, or -1, and the barycentric weights there."""
        origins = np.atleast_2d(origins) - self.centre
        hits = [
            self.tree.ray_cast(o, d, reach)
            for o, d in zip(origins, np.broadcast_to(directions, origins.shape), strict=True)
        ]
        triangles = np.array([-1 if hit[0] is None else hit[2] for hit in hits])
        places = np.array([hit[0] or (0, 0, 0) for hit in hits]) + self.centre
        a, b, c = self.corners[triangles].swapaxes(0, 1)
        uv = (np.linalg.pinv(np.stack([b - a, c - a], 2)) @ (places - a)[..., None])[..., 0]
        return triangles, np.column_stack([1 - uv.sum(1), uv])

    def light(self, points, normals=UP, layer=None, lift=1e-3):
        """(points, channels) baked at surface points, from the lightmap or the vertex colours."""
        normals = np.asarray(normals, float)
        triangles, weights = self.cast(np.atleast_2d(points) + lift * normals, -normals, 50 * lift)
        assert (triangles >= 0).all(), "a point is on no surface"
        return self.light_on(triangles, weights, layer, (self.face_normals()[triangles] * normals).sum(1) < 0)

    def light_on(self, triangles, weights, layer=None, back=False):
        corner_uvs = np.where(np.reshape(back, (-1, 1, 1)), self.back_uvs[triangles], self.uvs[triangles])
        light = np.einsum("pc,pcx->px", weights, self.colors[triangles])
        light = np.pad(light, ((0, 0), (0, bool(layer))))
        images = [
            holder.get("lightmap_layers", {}).get(layer) if layer else holder.get("lightmap_image")
            for holder in self.holders
        ]
        for image in filter(None, set(images)):
            chosen = np.array([each == image for each in images])[self.holder[triangles]]
            uvs = np.einsum("pc,pcx->px", weights[chosen], corner_uvs[chosen])
            assert np.isfinite(uvs).all(), "a baked object has no lightmap UVs"
            light[chosen] = bilinear(pixels(image), uvs)[:, : light.shape[1]]
        assert np.isfinite(light).all(), "a point has no baked light"
        return light

    def face_normals(self):
        products = np.cross(*(self.corners[:, 1:] - self.corners[:, :1]).swapaxes(0, 1))
        return products / np.maximum(np.linalg.norm(products, axis=1, keepdims=True), 1e-30)

    def scattered(self, count=200):
        """Random points, and their face normals."""
        random = np.random.default_rng(0)
        chosen = random.choice(len(self.corners), count, p=self.areas() / self.areas().sum())
        return np.einsum("pc,pcx->px", random.dirichlet((2, 2, 2), count), self.corners[chosen]), self.face_normals()[
            chosen
        ]

    def areas(self):
        return np.linalg.norm(np.cross(*(self.corners[:, 1:] - self.corners[:, :1]).swapaxes(0, 1)), axis=1) / 2

    def stretch(self):
        """(triangles, 2): most and fewest texels per metre, over all directions in each triangle."""
        sides = np.array([holder["lightmap_image"].size[0] for holder in self.holders])[self.holder, None, None]
        jacobians = np.linalg.pinv(self.corners[:, 1:] - self.corners[:, :1]) @ (
            (self.uvs[:, 1:] - self.uvs[:, :1]) * sides
        )
        return np.linalg.svd(jacobians, compute_uv=False)


def light_at(points, normals=UP, **options):
    return Shown().light(points, normals, **options)


def grid(half_width, count=7, height=0.0):
    steps = np.linspace(-half_width, half_width, count)
    return np.array([(x, y, height) for y in steps for x in steps])


def times_covered(uvs, resolution=400):
    """The most triangles of (triangles, 3, 2) that hold any one point of a fine grid over them."""
    uvs = (uvs - uvs.min((0, 1))) / np.ptp(uvs, axis=(0, 1)) * resolution
    counts = np.zeros((resolution + 1, resolution + 1), int)
    for corners in uvs.astype(float):
        edges = corners[1:] - corners[0]
        if abs(np.linalg.det(edges)) > 1e-7:
            (left, bottom), (right, top) = corners.min(0).astype(int), corners.max(0).astype(int) + 1
            offsets = np.moveaxis(np.mgrid[left:right, bottom:top], 0, 2) + np.array([0.4137, 0.5719]) - corners[0]
            u, v = np.moveaxis(offsets @ np.linalg.inv(edges), 2, 0)
            counts[left:right, bottom:top] += (u > 1e-4) & (v > 1e-4) & (u + v < 1 - 1e-4)
    return counts.max()


def set_up_cycles(samples, bounces):
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    cycles = scene.cycles
    cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = samples, False, False
    cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = bounces
    cycles.sample_clamp_direct = cycles.sample_clamp_indirect = cycles.blur_glossy = 0
    cycles.transparent_max_bounces = 64


def cycles_light(points, normals=UP, samples=1024, bounces=32):
    """Cycles' irradiance / pi, baked to the vertices of tiny triangles that cast no shadow."""
    points = np.atleast_2d(points).astype(float)
    normals = np.broadcast_to(np.asarray(normals, float), points.shape)
    across = np.cross(normals, (0.36, 0.48, 0.8))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    corners = points[:, None] + 4e-4 * (normals[:, None] + np.stack([0 * across, across, np.cross(normals, across)], 1))
    white = build.material(lambda tree: build.node(tree, "BsdfDiffuse", {0: 1.0}))
    meter = build.mesh("Meter", corners.reshape(-1, 3), np.arange(3 * len(points)).reshape(-1, 3).tolist(), white)
    meter.visible_shadow = meter.visible_diffuse = meter.visible_glossy = meter.visible_transmission = False
    colors = meter.data.color_attributes
    colors.active_color = colors.new("Light", "FLOAT_COLOR", "POINT")
    set_up_cycles(samples, bounces)
    build.select(meter)
    bpy.ops.object.bake(type="DIFFUSE", pass_filter={"DIRECT", "INDIRECT"}, target="VERTEX_COLORS")
    light = _array(meter.data.attributes["Light"].data, "color", 4)[:, :3].reshape(-1, 3, 3).mean(1)
    bpy.data.batch_remove([meter, meter.data, white])
    return light


def error(light, truth):
    """Mean relative difference, so that a fault in a dark place counts. A floor keeps black from counting for all."""
    light, truth = np.broadcast_arrays(light, truth)
    return (np.abs(light - truth) / (np.abs(truth) + 0.05 * np.abs(truth).mean())).mean()


def read_image(path):
    script = Path(__file__).with_name("read_image.py")
    return np.load(io.BytesIO(subprocess.check_output([sys.executable, "-P", script, path])))


def from_srgb(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def uvs_of(*objects):
    return Shown(*objects).uvs
