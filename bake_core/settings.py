"""Every setting, declared once. The panel, the operator and the command line all derive from these classes."""

from dataclasses import astuple, dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from .errors import BakeError
from .limits import LARGEST_PAGE


class About(NamedTuple):
    label: str
    help: str
    low: float = 0
    high: float = 0
    choices: tuple[tuple[str, str, str], ...] = ()  # value, label, help
    unit: str = "NONE"  # Blender's name for it


def setting(default: Any, *about: Any, **more: Any) -> Any:
    return field(default=default, metadata={"about": About(*about, **more)})


class Declared:
    """A dataclass of settings, which checks its values."""

    def __post_init__(self) -> None:
        for name, _, about in self.declared():
            value, choices = getattr(self, name), [choice[0] for choice in about.choices]
            if choices and value not in choices:
                raise BakeError(f"{about.label} is {value!r}. Use one of: {', '.join(choices)}.")
            if about.high and not about.low <= value <= about.high:
                raise BakeError(f"{about.label} is {value}. Use a value from {about.low} to {about.high}.")

    @classmethod
    def of(cls, source: object, **overrides: Any) -> Self:
        """The values that another object has under the same names, unless they are overridden."""
        return cls(**{name: getattr(source, name) for name, _, _ in cls.declared()} | overrides)

    @classmethod
    def declared(cls) -> list[tuple[str, Any, About]]:
        """Each setting's name, default and description."""
        return [(item.name, item.default, item.metadata["about"]) for item in fields(cls)]  # type: ignore[arg-type]


_TARGETS = (
    ("lightmap", "Lightmap", "In an atlas image, through a UV layer"),
    ("vertex", "Vertex", "In a colour attribute"),
)


@dataclass(frozen=True)
class Settings(Declared):
    quality: str = setting(
        "standard", "Quality", "Trade time for accuracy",
        choices=(
            ("draft", "Draft", "Quickest: bounce light is softer and less even"),
            ("standard", "Standard", "Clean light, for shipping"),
            ("high", "High", "Several times the rays of Standard"),
        ),
    )  # fmt: skip
    size: int = setting(1024, "Size", "Side of an atlas page, in texels", 16, LARGEST_PAGE)
    density: float = setting(
        0.0, "Density", "Texels per metre, on as many pages as that needs. 0 fits everything on one page", 0, 100_000
    )
    bounces: int = setting(
        -1,
        "Bounces",
        "Reflections after direct light, as Cycles counts them. -1 goes on until the light settles",
        -1,
        1000,
    )
    layout: str = setting(
        "charts", "Layout", "How faces are laid out in the atlas",
        choices=(
            ("charts", "Charts", "Join neighbouring faces into charts, sized by their area"),
            ("per_face", "Per Face", "Give each face a square of the same size"),
            ("existing", "Existing", "Keep each mesh's own lightmap UVs, and only pack them"),
        ),
    )  # fmt: skip
    adaptive: bool = setting(
        True, "Adaptive", "Give more of the page to what people look at, and to charts whose light has more detail"
    )
    face_size: str = setting(
        "16", "Face Size", "Texels along a face's side, in the Per Face layout",
        choices=tuple((side, side, f"{side} by {side} texels") for side in ("8", "16", "32")),
    )  # fmt: skip
    padding: int = setting(
        1,
        "Padding",
        "Texels kept around each chart. 1 is safe for bilinear filtering",
        1,
        32,
    )
    mip_levels: int = setting(
        0, "Mip Levels", "Mip maps stay clean down to this level, at the cost of room between charts", 0, 5
    )
    block_align: bool = setting(False, "Align to 4×4 Blocks", "Keep charts out of each other's compression blocks")
    target: str = setting("lightmap", "Target", "Where the light is stored", choices=_TARGETS)
    vertex_shadows: bool = setting(True, "Ray Casts", "Give vertices shadows and bounce light. Off uses normals alone")
    vertex_budget: int = setting(
        20_000, "Vertex Budget", "Vertices that may be added, in all, where the light varies. 0 adds none", 0, 2_000_000
    )
    directional: bool = setting(False, "Directional", "Also bake where the light comes from, for normal maps")
    bake_normal_maps: bool = setting(False, "Bake Normal Maps", "Bake normal and bump maps' detail into the lightmap")
    light_groups: bool = setting(False, "Light Groups", "Also bake each light group to a layer of its own")
    ao: bool = setting(False, "Ambient Occlusion", "Also bake an ambient occlusion map")
    ao_distance: float = setting(1.0, "Distance", "Farthest that a surface occludes", 0.001, 10_000, unit="LENGTH")
    probes: bool = setting(False, "Light Probes", "Also bake a grid of light probes, for moving objects")
    probe_spacing: float = setting(2.0, "Spacing", "Distance between light probes", 0.01, 10_000, unit="LENGTH")
    threads: int = setting(0, "Threads", "Threads to bake with. 0 uses every core", 0, 1024)
    seed: int = setting(0, "Seed", "Picks the sample pattern", 0, 2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.directional and self.bake_normal_maps:
            raise BakeError("With both Directional and Bake Normal Maps, the detail would show twice. Turn one off.")

    @property
    def adapts(self) -> bool:
        """Whether charts compete for one page."""
        return self.adaptive and not self.density

    @property
    def layout_key(self) -> tuple[object, ...]:
        """All that decides a layout, besides the scene."""
        return (
            self.size,
            self.density,
            self.layout,
            self.adaptive,
            self.face_size,
            self.padding,
            self.block_align,
            self.mip_levels,
        )

    @property
    def light_key(self) -> tuple[object, ...]:
        """All that decides the light, besides the scene."""
        return astuple(replace(self, threads=0, probes=False, probe_spacing=1.0))


_CAST = "cast", "Cast Only", "Cast shadows and bounce light, but get no baked light"
_IGNORE = "ignore", "Ignore", "Take no part in the bake"
_DYNAMIC = "dynamic", "Dynamic", "It moves in the game: bake no shadow of it, and light it by probes"


@dataclass(frozen=True)
class CollectionSettings(Declared):
    role: str = setting(
        "inherit", "Role", "What the objects in it do in a bake, unless they have a role of their own",
        choices=(
            ("inherit", "As Parent", "Follow the collection around it"),
            ("receive", "Receive", "Get baked light, cast shadows and bounce light"),
            _CAST,
            _IGNORE,
            _DYNAMIC,
        ),
    )  # fmt: skip
    scale: float = setting(1.0, "Resolution Scale", "Multiplies the texels per metre of all in it", 0.01, 100)


@dataclass(frozen=True)
class ObjectSettings(Declared):
    role: str = setting(
        "receive", "Role", "What this object does in a bake. Receive follows its collection",
        choices=(
            ("receive", "Receive", "Get baked light, cast shadows and bounce light"),
            _CAST,
            _IGNORE,
            ("focus", "Focus Volume", "Take no part in the light, but draw texels to all that is seen from its box"),
            _DYNAMIC,
        ),
    )  # fmt: skip
    use_name: bool = setting(
        True, "Follow Name", "Treat it as a level of detail or a collision hull, if it is named as one"
    )
    sides: str = setting(
        "auto", "Sides", "Which sides of its faces get light",
        choices=(
            ("auto", "As Seen", "Those that can be seen. Only the front, where a material has Backface Culling"),
            ("front", "Front", "The side that the normals point to"),
            ("back", "Back", "The other side"),
            ("both", "Both", "Each side has texels of its own"),
        ),
    )  # fmt: skip
    scale: float = setting(1.0, "Resolution Scale", "Multiplies this object's texels per metre", 0.01, 100)
    target: str = setting(
        "scene", "Target", "Where this object's light is stored",
        choices=(("scene", "As Scene", "Follow the bake's own Target"), *_TARGETS),
    )  # fmt: skip
    lamp: str = setting(
        "baked", "Bake", "How much of this lamp's light is baked",
        choices=(
            ("baked", "Baked", "Its direct light and its bounce"),
            ("bounce", "Bounce Only", "Only its bounce: the engine draws its direct light"),
            ("shadowmask", "Bounce and Shadowmask", "Its bounce, and its shadows in a channel of the shadowmask"),
            ("left_out", "Left Out", "None of it"),
        ),
    )  # fmt: skip


@dataclass(frozen=True)
class ExportSettings(Declared):
    format: str = setting(
        "hdr", "Format", "File format of the atlas pages",
        choices=(
            ("hdr", "Radiance HDR", "Linear, with a shared exponent. Most engines read it"),
            ("exr", "EXR Half", "Linear, 16-bit floats"),
            ("exr_full", "EXR Full", "Linear, 32-bit floats"),
            ("png", "PNG sRGB", "8 bits, divided by the exposure scale"),
            ("rgbm", "PNG RGBM", "8 bits with a multiplier in alpha, as Unity decodes it"),
            ("webp", "WebP", "Small, for the web: the logarithm in 8 bits, which the web loaders decode"),
        ),
    )  # fmt: skip
    exposure_scale: float = setting(
        0.0, "Exposure Scale", "The light that white stands for in an sRGB PNG. 0 chooses it from the bake", 0, 100_000
    )
    flatten: bool = setting(False, "Flattened glTF", "Also write a glTF with texture × light in one unlit texture")
    reflections: bool = setting(
        True, "Reflection Probes", "Bake what metal, glass and gloss reflect, from the lightmaps"
    )
    compress: bool = setting(False, "Compress Meshes", "Pack them with meshoptimizer, for the web. Needs Blender 5.2")
    loader: str = setting(
        "none", "Loader", "Also write code that puts the lightmaps on the model in an engine",
        choices=(
            ("none", "None", "No loader"),
            ("three", "three.js", "A module, and a page that opens the export"),
            ("babylon", "Babylon.js", "A module, and a page that opens the export"),
            ("godot", "Godot", "A script that gives Godot 4's LightmapGI the pages"),
            ("unity", "Unity", "A component"),
            ("unreal", "Unreal", "No code, but a glTF with nothing that its importer rejects"),
        ),
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.compress and self.loader in ("godot", "unity", "unreal"):
            raise BakeError("That engine's importer does not read compressed meshes. Turn off Compress Meshes.")
