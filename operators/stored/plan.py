"""How each object will hold its light. Reading decides it, and writing carries it out."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ...bake_core.scene import Receiver
from .record import UV_LAYER


class Storage(Enum):
    MESH = "an attribute of its own mesh"
    MODIFIER = "a last modifier"
    STAND_INS = "local copies of all that it draws"


@dataclass
class Target:
    """An object to bake. It holds no reference to Blender data, which may change while the bake runs."""

    uid: int
    name: str
    storage: Storage
    parts: list[int]
    by_vertex: bool
    layer: str = ""  # name of the UV map or colour attribute to write
    back_layer: str = ""  # and of the attribute for the backs of faces, if it needs one
    artists_uvs: str = ""  # the map that the Existing layout keeps
    lacks_uvs: bool = False
    shape: str = ""
    receivers: list[int] = field(default_factory=list)  # one for each part, then one for a viewport version

    @property
    def keeps_own_layer(self) -> bool:
        """Its map has the public name already, so a scale and an offset are all that it needs."""
        return self.artists_uvs == UV_LAYER and self.storage != Storage.STAND_INS


class Plan(NamedTuple):
    """What was read, that writing needs."""

    targets: list[Target]
    receivers: list[Receiver]
    corners: list[int]  # of each receiver's mesh
    masked: list[str]  # the lamp of each channel of the shadowmask
    geometry: str  # digest of all that decides a layout
    layout: str  # names the earlier layout, if that is kept
