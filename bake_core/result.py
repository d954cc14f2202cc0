"""The output of a bake."""

from typing import NamedTuple

from .errors import Notice
from .numeric.arrays import Bools, Floats, Ints

# Names of a page's layers. Every page has the first.
LIGHT, DIRECTION, OCCLUSION, SHADOWMASK = "light", "direction", "ao", "shadowmask"
HARMONICS = "sh_0", "sh_x", "sh_y", "sh_z"
GROUP_PREFIX, UNGROUPED = "group ", "(none)"


class Page(NamedTuple):
    layers: dict[str, Floats]  # (side, side, 1, 3 or 4) float32, bottom row first
    owned: Bools  # (side, side): in a chart or its padding
    backs: Bools  # (side, side) in a directional bake: its chart is for the backs of faces
    source: int = -1  # the kept page that it follows
    # If only some of that page's texels are replaced: their numbers, and by what share. The layers and the backs
    # then have one row, of just those.
    texels: Ints | None = None
    weights: Floats | None = None


class Mapped(NamedTuple):
    """One receiver's place in the atlas."""

    page: int
    uvs: Floats  # (corners, 2) float32
    back_uvs: Floats | None  # the same for the backs of faces, if any has texels on both sides
    areas: tuple[float, float]  # of its charts, in texels and in the scene's units
    scale_offset: tuple[float, ...] = ()  # in the Existing layout, takes the artist's UVs to these


class Division(NamedTuple):
    """A mesh cut into smaller triangles."""

    corners: Ints  # (triangles, 3) of the mesh's triangle that each lies in
    weights: Floats  # (triangles, 3, 3) of those corners, at each of its own
    vertices: Ints  # (triangles, 3) equal where triangles share a vertex
    faces: Ints  # (triangles,) the polygon that each lies in


class Colored(NamedTuple):
    """One receiver's vertex lighting."""

    colors: Floats  # (corners, 3), of the division if there is one; (1, 3) for one of a crowd
    division: Division | None


class Probes(NamedTuple):
    """A grid in world space. Light for a unit normal is the sum of coefficients times the harmonics' basis."""

    origin: Floats  # (3,) of the first probe
    spacing: float
    coefficients: Floats  # (z, y, x, 9, 3)
    valid: Bools  # (z, y, x); False for one inside a wall, which has its neighbours' light


class Reflections(NamedTuple):
    centres: Floats  # (probes, 3)
    boxes: Floats  # (probes, low and high corner, 3) that what each sees is projected onto
    pictures: Floats  # (probes, rows, 3 * rows, 3): see `outputs.reflections.prefiltered`


class Frame(NamedTuple):
    """A page's light so far."""

    light: Floats  # (side, side, 3), or with a fourth channel that is 0 where there is none yet
    uvs: dict[int, Floats] | None  # (2 sides, corners, 2) by instance, in the first frame of each page
    stage: str


class Result(NamedTuple):
    pages: list[Page]
    receivers: list[Mapped | Colored | None]  # None for one without area
    probes: Probes | None
    fill: float  # share of the pages that triangles cover
    density: float  # texels per metre, the median over all texels
    notices: list[Notice]
    seconds: dict[str, float]  # for each stage
