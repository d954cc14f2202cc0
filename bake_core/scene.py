"""The input of a bake: plain arrays in metres, with colours in scene-linear RGB."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .numeric.arrays import Bools, Floats, Ints

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)

# Rows of Scene.link_sets that every scene has.
EVERYTHING, NOTHING = 0, 1

# The sides of a face that get light.
FRONT, BACK, BOTH = 1, 2, 3

# The colours of a swatch pixel.
COLORS = 5
ALBEDO = 0  # reflected, of light that arrives head-on
EMISSION = 1
TRANSMITTANCE = 2  # passed straight through
TRANSLUCENCY = 3  # scattered out of the far side
GRAZING = 4  # reflected in addition, of light that arrives along the surface


class Mesh(NamedTuple):
    """Geometry in object space."""

    positions: Floats  # (vertices, 3) float32
    corner_vertices: Ints  # (corners,) int32
    corner_normals: Floats  # (corners, 3) float32 shading normals
    triangles: Ints  # (triangles, 3) int32 corners
    faces: Ints  # (triangles,) int32 polygon of each triangle, ascending


class MaterialBinding(NamedTuple):
    """Where each triangle of a mesh finds its material in the swatches."""

    swatch: Ints  # (triangles,) int32
    uvs: Floats  # (triangles, 3, 2) float32, repeating outside 0..1; empty if all its swatches are one pixel


class Instance(NamedTuple):
    """A mesh placed in the world."""

    name: str
    mesh: int
    binding: int
    matrix: Floats  # (4, 4) float64, object to world
    casts_shadow: bool = True
    bounces: bool = True  # seen by diffuse rays
    lights: int = EVERYTHING  # link set that its emission reaches
    blockers: int = EVERYTHING  # link set that shadows its emission
    group: str = ""  # light group of its emission
    lod: int = 0  # its place among the levels of detail of one thing
    last_lod: bool = True  # and whether none follows it
    stops_rays: bool = True  # False leaves it only its emission


class Relight(IntEnum):
    """How much of a receiver's earlier light a bake replaces."""

    ALL = 0
    NEAR_CHANGES = 1
    NONE = 2  # it only shares a page with those that are baked


class Receiver(NamedTuple):
    """An instance that gets baked light."""

    instance: int
    scale: float = 1.0  # multiplies its texels per metre
    faces: Bools | None = None  # (polygons,); None is all of them
    uvs: Floats | None = None  # (corners, 2) float32: the artist's own, for the Existing layout
    lies_on: int = -1  # for a viewport version of a mesh: the instance that renders in its place
    by_vertex: bool = False
    divisible: bool = True  # vertex lighting may add vertices
    sides: Ints | None = None  # (polygons,) FRONT, BACK or BOTH where that is settled, or 0
    in_crowd: bool = False  # it is one of very many copies, and gets a single colour
    kept_uvs: Floats | None = None  # (2, corners, 2) its earlier atlas coordinates, for fronts and for backs
    page: int = 0  # the kept page that those are on
    relight: Relight = Relight.ALL


class KeptPage(NamedTuple):
    number: int  # among all that the scene came with
    side: int
    light: Floats | None = None  # (side, side) its green, if it is to be replaced only near the changes


class Shape(IntEnum):
    SUN = 0
    SPHERE = 1
    FACING_DISK = 2  # a point lamp with soft falloff
    RECTANGLE = 3
    ELLIPSE = 4
    TRIANGLE = 5  # of an emissive mesh; two-sided
    VIRTUAL = 6  # a virtual point light, which stands for a small and brightly lit piece of surface


PATTERN_ROWS = 128
FALLOFF_DISTANCES = 2.0 ** np.arange(-6, 10)


class Profile(NamedTuple):
    """How a lamp's nodes vary its light. The two factors multiply its colour."""

    pattern: Floats  # (PATTERN_ROWS, 2 * PATTERN_ROWS, 3) by direction in its own space, laid out as a Sky is
    falloff: Floats  # at each of FALLOFF_DISTANCES


class Lamp(NamedTuple):
    name: str
    shape: Shape
    matrix: Floats  # (4, 4) float64; it shines along -Z
    color: Floats  # (3,) colour times watts, or times irradiance for a sun
    radius: float = 0.0  # of a point or spot lamp
    half_angle: float = 0.0  # of a sun
    size: tuple[float, float] = (0.0, 0.0)  # an area lamp's full width and height
    spot: tuple[float, float] | None = None  # full angle, blend
    spread: float = np.pi
    lights: int = EVERYTHING
    blockers: int = EVERYTHING
    group: str = ""
    direct: bool = True  # False leaves its direct light to the engine, and bakes its bounce
    masked: bool = False  # it gets a channel of the shadowmask
    profile: Profile | None = None


class Sky(NamedTuple):
    """The world, as a smooth part that gather rays find, and bright peaks that are sampled like suns."""

    radiance: Floats  # (rows, columns, 3) float32; row 0 looks down, column 0 along -X, then anticlockwise
    peak_directions: Floats = np.zeros((0, 3))  # (peaks, 3) unit vectors
    peak_irradiance: Floats = np.zeros((0, 3))  # (peaks, 3)
    peak_radii: Floats = np.zeros(0)  # (peaks,) radians
    group: str = ""


class Scene(NamedTuple):
    meshes: list[Mesh]
    bindings: list[MaterialBinding]
    swatches: list[Floats]  # each (height, width, COLORS, 3) float32
    instances: list[Instance]
    receivers: list[Receiver]
    lamps: list[Lamp]
    sky: Sky
    link_sets: Bools  # (sets, instances + 1); the last column is for points on no object
    kept_pages: tuple[KeptPage, ...] = ()  # empty for a new layout
    changes: Floats = np.zeros((0, 2, 3))  # (boxes, low and high corner, 3) where geometry has come or gone
    may_spill: bool = True  # what finds no free room gets a further page. Otherwise all is laid out again
    cameras: Floats = np.zeros((0, 3))  # (cameras, 3) positions
    focus: Floats = np.zeros((0, 4, 4))  # (volumes, 4, 4) from the cube -1..1 to each box where texels matter most
    unit: float = 1.0  # a metre, in the scene's units


class Shine(NamedTuple):
    """What reflection probes are made from: a scene, and the light that it has."""

    scene: Scene
    pages: list[Floats]  # each (side, side, 3)
    uvs: dict[int, tuple[int, Floats]]  # by instance: its page, and its (1 or 2 sides, corners, 2) place there
    centres: Floats  # (probes, 3) those that the artist placed; none to have them placed
    boxes: Floats  # (probes, 2, 3), NaN where it is to be measured


def transform(matrix: Floats, positions: Floats) -> Floats:
    """Apply a 4x4 matrix in float64."""
    return positions @ matrix[:3, :3].T + matrix[:3, 3]


def is_patching(scene: Scene) -> bool:
    """Some earlier light is replaced only near the changes. Charts that those do not reach are not even drawn."""
    return any(receiver.relight == Relight.NEAR_CHANGES for receiver in scene.receivers)


def recentred(scene: Scene) -> tuple[Scene, Floats]:
    """Move the receivers to the origin, where float32 is precise. Returns the scene and its old centre."""
    centres = []
    for receiver in scene.receivers[:: len(scene.receivers) // 1000 + 1]:
        instance = scene.instances[receiver.instance]
        positions = scene.meshes[instance.mesh].positions
        centres.append(transform(instance.matrix, np.nan_to_num(positions[:: len(positions) // 64 + 1])).mean(0))
    shift = np.eye(4)
    shift[:3, 3] = -np.median(centres, axis=0)
    instances = [instance._replace(matrix=shift @ instance.matrix) for instance in scene.instances]
    lamps = [lamp._replace(matrix=shift @ lamp.matrix) for lamp in scene.lamps]
    moved = scene._replace(
        instances=instances, lamps=lamps, cameras=transform(shift, scene.cameras), focus=shift @ scene.focus
    )
    return moved._replace(changes=scene.changes + shift[:3, 3]), -shift[:3, 3]


def with_own_pages(scene: Scene) -> Scene:
    """Only the kept pages that its receivers keep a place on."""
    pages = sorted({receiver.page for receiver in scene.receivers if receiver.kept_uvs is not None})
    numbers = {page: number for number, page in enumerate(pages)}
    receivers = [receiver._replace(page=numbers.get(receiver.page, 0)) for receiver in scene.receivers]
    return scene._replace(receivers=receivers, kept_pages=tuple(scene.kept_pages[page] for page in pages))
