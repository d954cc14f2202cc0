"""A binary glTF in memory: reading one, adding arrays to it, and writing what is still in use."""

import json
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...bake_core.numeric.arrays import Array, starts_of

TO_GLTF = np.array([(1, 0, 0), (0, 0, 1), (0, -1, 0)], np.float32)  # Z up to Y up
VERTICES, INDICES = 34962, 34963  # what a buffer view is for
Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Glb:
    def __init__(self, path: Path) -> None:
        """Of Blender's exporter, which writes one buffer and neither interleaves nor, if asked, thins it."""
        data = path.read_bytes()
        [length] = struct.unpack_from("<I", data, 12)
        self.json: Json = json.loads(data[20 : 20 + length])
        self.views = [
            data[(start := 28 + length + view.get("byteOffset", 0)) : start + view["byteLength"]]
            for view in self.json.get("bufferViews", ())
        ]

    def append(self, kind: str, item: Json) -> int:
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def uses(self, extension: str, required: bool = False) -> None:
        for listing in ("extensionsUsed", "extensionsRequired")[: 1 + required]:
            self.json[listing] = sorted({*self.json.get(listing, ()), extension})

    def array(self, number: int) -> Array:
        accessor = self.json["accessors"][number]
        kind, shape = _COMPONENTS[accessor["componentType"]], (accessor["count"], _WIDTHS[accessor["type"]])
        if "bufferView" not in accessor:
            return np.zeros(shape, kind)
        return np.frombuffer(
            self.views[accessor["bufferView"]], kind, math.prod(shape), accessor.get("byteOffset", 0)
        ).reshape(shape)

    def add_view(self, data: bytes, **facts: Any) -> int:
        self.views.append(data)
        return self.append("bufferViews", facts)

    def add_array(self, values: Array, target: int = VERTICES, bounded: bool = False) -> int:
        """(count, width) values, as an accessor."""
        accessor = {
            "bufferView": self.add_view(values.tobytes(), target=target),
            "componentType": next(code for code, kind in _COMPONENTS.items() if values.dtype == kind),
            "type": next(name for name, width in _WIDTHS.items() if width == values.shape[1]),
            "count": len(values),
        }
        return self.append(
            "accessors", accessor | ({"min": values.min(0).tolist(), "max": values.max(0).tolist()} if bounded else {})
        )

    def add_texture(self, image: Json) -> int:
        """Linear, without mip maps, and clamped."""
        sampler = self.append("samplers", {"magFilter": 9729, "minFilter": 9729, "wrapS": 33071, "wrapT": 33071})
        return self.append("textures", {"sampler": sampler, "source": self.append("images", image)})

    def save(self, path: Path, compress: Callable[["Glb"], None] | None = None) -> None:
        self._drop_unused()
        if compress:
            compress(self)
        offsets = starts_of([-(-len(data) // 4) * 4 for data in self.views]).tolist()
        for view, data, offset in zip(self.json["bufferViews"], self.views, offsets, strict=False):
            stored = next(iter(view.get("extensions", {}).values()), view)
            stored |= {"buffer": 0, "byteOffset": offset, "byteLength": len(data)}
        self.json["buffers"] = [{"byteLength": offsets[-1]}, *self.json.get("buffers", ())[1:]]
        text = json.dumps(
            {key: value for key, value in self.json.items() if value != []}, separators=(",", ":")
        ).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text) + offsets[-1], len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", offsets[-1], b"BIN"))
            file.writelines(data + bytes(-len(data) % 4) for data in self.views)

    def _drop_unused(self) -> None:
        def every(kind: str) -> list[Json]:
            return list(self.json.get(kind, ()))

        def keep(kind: str, uses: Iterable[tuple[Json, str]]) -> list[int]:
            uses = list({(id(user), key): (user, key) for user, key in uses if key in user}.values())
            numbers = {old: new for new, old in enumerate(sorted({user[key] for user, key in uses}))}
            for user, key in uses:
                user[key] = numbers[user[key]]
            self.json[kind] = [self.json[kind][old] for old in numbers]
            return list(numbers)

        keep("skins", ((node, "skin") for node in every("nodes")))
        keep("cameras", ((node, "camera") for node in every("nodes")))
        keep("meshes", ((node, "mesh") for node in every("nodes")))
        primitives = [primitive for mesh in every("meshes") for primitive in mesh["primitives"]]
        keep("materials", ((primitive, "material") for primitive in primitives))
        keep("textures", ((use, "index") for material in every("materials") for use in texture_uses(material)))
        keep("samplers", ((texture, "sampler") for texture in every("textures")))
        sources = [each for texture in every("textures") for each in (texture, *texture.get("extensions", {}).values())]
        keep("images", ((each, "source") for each in sources))
        columns = [
            each for primitive in primitives for each in (primitive["attributes"], *primitive.get("targets", ()))
        ]
        samplers = [sampler for animation in every("animations") for sampler in animation["samplers"]]
        keep("accessors", [
            *((each, name) for each in columns for name in each), *((primitive, "indices") for primitive in primitives),
            *((skin, "inverseBindMatrices") for skin in every("skins")),
            *((sampler, end) for sampler in samplers for end in ("input", "output")),
        ])  # fmt: skip
        used = keep("bufferViews", ((each, "bufferView") for each in every("accessors") + every("images")))
        self.views = [self.views[number] for number in used]


def texture_uses(item: Json) -> Iterator[Json]:
    """Those of a material, its extensions included."""
    for key, value in item.items():
        if isinstance(value, dict) and key != "extras":
            yield from [value] if "index" in value else texture_uses(value)
