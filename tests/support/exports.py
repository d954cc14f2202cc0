"""Exporting, and reading the files back."""

import json
import struct

import numpy as np
from mathutils import Matrix, Quaternion

from . import addon
from .measure import from_srgb, read_image


def export(folder, **settings):
    notices = addon.module("operators.api").export(folder, worker=addon.shared_worker(), **settings)
    return json.loads((folder / "lightmaps.json").read_text()), notices


def read_page(folder, entry):
    values = read_image(folder / entry["file"])
    if entry["encoding"] == "linear":
        return values
    if entry["encoding"] == "log":
        return entry["scale"] * np.expm1(255 * values[..., :3] * entry["step"])
    return from_srgb(values[..., :3]) * entry["scale"] * (values[..., 3:] ** 2.2 if entry["encoding"] == "rgbm" else 1)


class Glb:
    def __init__(self, path):
        data = path.read_bytes()
        [length] = struct.unpack_from("<I", data, 12)
        self.json, self.binary = json.loads(data[20 : 20 + length]), data[28 + length :]

    def values(self, number):
        accessor = self.json["accessors"][number]
        kind, width = (
            {5126: "f", 5123: "u2", 5121: "u1", 5125: "u4"}[accessor["componentType"]],
            int(accessor["type"].replace("SCALAR", "1")[-1]),
        )
        values = np.frombuffer(
            self.binary,
            kind,
            accessor["count"] * width,
            self.json["bufferViews"][accessor["bufferView"]].get("byteOffset", 0),
        )
        return (
            values.reshape(-1, width) / np.iinfo(kind).max if accessor.get("normalized") else values.reshape(-1, width)
        )

    def primitives(self, name):
        [node] = [node for node in self.json["nodes"] if node.get("name") == name]
        return self.json["meshes"][node["mesh"]]["primitives"]

    def material(self, name):
        return self.json["materials"][self.primitives(name)[0]["material"]]

    def world_matrices(self):
        """Of each named node, in Blender's axes."""
        axes, found = Matrix.Rotation(np.pi / 2, 4, "X"), {}
        pending = [(number, axes) for number in self.json["scenes"][0]["nodes"]]
        for number, parent in pending:
            node = self.json["nodes"][number]
            turn = Quaternion(np.roll(node.get("rotation", (0, 0, 0, 1)), 1))
            matrix = parent @ Matrix.LocRotScale(node.get("translation"), turn, node.get("scale"))
            found[node.get("name")] = np.array(matrix @ axes.inverted())
            pending += [(child, matrix) for child in node.get("children", ())]
        return found

    def texture(self, use, folder):
        """Linear RGBA, as `bilinear` takes it for glTF's UVs."""
        view = self.json["bufferViews"][
            self.json["images"][self.json["textures"][use["index"]]["source"]]["bufferView"]
        ]
        (folder / "texture.png").write_bytes(self.binary[view["byteOffset"] :][: view["byteLength"]])
        return from_srgb(read_image(folder / "texture.png"))
