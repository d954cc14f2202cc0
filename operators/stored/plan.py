"""How each object will hold its light. Reading decides it, and writing carries it out."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Colored, Mapped
from ...bake_core.scene import Mesh, Receiver, Relight
from ...bake_core.settings import Settings
from .digests import digest
from .record import UV_LAYER
from .staleness import Thing


class Storage(Enum):
    """For an object's own mesh."""

    MESH = "an attribute of the mesh"
    MODIFIER = "a last modifier"


@dataclass
class Piece:
    """One mesh of a target, as it renders or as the viewport shows it."""

    key: int  # OWN, or that of an instance
    receiver: Receiver
    mesh: Mesh
    shape: int  # see `piece_shape`
    is_generated: bool  # modifiers make its corners
    baked: Mapped | Colored | None = None


@dataclass
class Target:
    """An object to bake. It holds no reference to Blender data, which may change while the bake runs."""

    uid: int
    name: str
    relight: Relight
    storage: Storage | None  # None if it has no mesh of its own that could hold light
    by_vertex: bool
    parts: list[int]  # its own first
    layer: str = ""  # name of the UV map or colour attribute to write
    back_layer: str = ""  # and of the attribute for the backs of faces, if it needs one
    artists_uvs: str = ""  # the map that the Existing layout keeps
    lacks_uvs: bool = False
    pieces: list[Piece] = field(default_factory=list)

    @property
    def keeps_own_layer(self) -> bool:
        """Its map has the public name already, so a scale and an offset are all that it needs."""
        return self.artists_uvs == UV_LAYER


class EarlierPage(NamedTuple):
    uid: int  # of its light's image
    pixels: dict[str, Floats]  # of each layer, if any of it may stay
    masked: list[str]
    texels: float  # the most that charts have covered


class Plan(NamedTuple):
    """What was read, that writing needs."""

    targets: list[Target]
    released: list[int]  # the session_uid of each object that no longer receives light
    pages: list[EarlierPage]
    masked: list[str]  # the lamp of each channel of the shadowmask
    facts: dict[str, str]  # for the record of each object that is lit
    things: list[Thing]  # the level's state
    digests: dict[int, str]  # each object's, by session_uid


def settings_facts(settings: Settings) -> dict[str, str]:
    return {"layout": digest(repr(settings.layout_key)), "light": digest(repr(settings.light_key))}


def pieces_of(targets: list[Target]) -> list[Piece]:
    """In the order of the scene's receivers."""
    return [piece for target in targets for piece in target.pieces]
