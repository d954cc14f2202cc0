import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.build import node, principled
from support.measure import cycles_light, error, grid, light_at, pixels

POINTS = grid(0.8, 4)
HALVES = np.array([[(0.9, 0.1, 0.1, 1), (0.1, 0.2, 0.9, 0)]])


def bounce_from(material, prepare=lambda wall: None):
    """A floor lit only by what a wall beside it gives off. Returns our light and Cycles'."""
    floor = build.plane(size=2, material=build.matte(0.0))
    wall = build.plane("Wall", 2, material, cuts=2, at=(1, 0, 1), turn=(0, -90, 0))
    prepare(wall)
    build.sun(turn=(0, -90, 0))
    bake([floor])
    return light_at(POINTS), cycles_light(POINTS, samples=2048)


def grouped(tree):
    group = bpy.data.node_groups.new("Paint", "ShaderNodeTree")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    group.interface.new_socket("Tint", socket_type="NodeSocketColor")
    checker = node(group, "TexChecker", {1: node(group, "NodeGroupInput").outputs[0], 2: 0.1, "Scale": 1.7})
    node(group, "NodeGroupOutput", {0: node(group, "BsdfDiffuse", {0: checker.outputs[0]}).outputs[0]})
    return node(tree, "Group", {0: (0.2, 0.9, 0.4)}, node_tree=group)


def mixed(tree):
    shaders = node(tree, "BsdfDiffuse", {0: (0.8, 0.2, 0.2)}), node(tree, "Emission", {0: (0, 0.3, 0.6)})
    return node(tree, "MixShader", {0: 0.3, 1: shaders[0].outputs[0], 2: shaders[1].outputs[0]})


def procedural(source, output):
    def color(tree):
        return node(
            tree, "TexChecker", {0: node(tree, source).outputs[output], 1: (0.9, 0.2, 0.1), "Scale": 1.3}
        ).outputs[0]

    return lambda: principled(Base_Color=color)


MATERIALS = {
    "image": lambda: principled(Base_Color=build.texture(build.image(HALVES))),
    "srgb image": lambda: principled(Base_Color=build.texture(build.image(HALVES, float_buffer=False))),
    "uv procedural": procedural("TexCoord", "UV"),
    "object procedural": procedural("TexCoord", "Object"),
    "world procedural": procedural("NewGeometry", "Position"),
    "node group": lambda: build.material(grouped),
    "mix of shaders": lambda: build.material(mixed),
    "emission": lambda: build.glowing((1, 0.5, 0.2), 3),
    "textured emission": lambda: principled(Emission_Color=build.texture(build.image(HALVES)), Emission_Strength=4),
    "colour as a shader": lambda: build.material(lambda tree: node(tree, "RGB")),
    "half transparent glow": lambda: principled(Alpha=0.5, Emission_Color=1.0, Emission_Strength=1),
    "random per object": lambda: principled(Base_Color=lambda tree: node(tree, "ObjectInfo").outputs["Random"]),
}


@pytest.mark.parametrize("name", MATERIALS)
def test_material_bounces_and_glows_as_in_cycles(name):
    assert error(*bounce_from(MATERIALS[name]())) < 0.025


@pytest.mark.parametrize("domain", ["POINT", "CORNER"])
def test_colour_attribute(domain):
    def paint(wall):
        colors = wall.data.color_attributes.new("Paint", "FLOAT_COLOR", domain)
        colors.data.foreach_set("color", np.random.default_rng(0).random(4 * len(colors.data)))

    material = principled(Base_Color=lambda tree: node(tree, "VertexColor", layer_name="Paint").outputs[0])
    assert error(*bounce_from(material, paint)) < 0.025


def test_object_colour():
    material = principled(Base_Color=lambda tree: node(tree, "ObjectInfo").outputs["Color"])
    assert error(*bounce_from(material, lambda wall: setattr(wall, "color", (0.9, 0.3, 0.1, 1)))) < 0.025


def without_nodes():
    return bpy.data.materials.new("Plain")


def with_missing_file():
    picture = bpy.data.images.new("Gone", 4, 4)
    picture.source, picture.filepath = "FILE", "//no such texture.png"
    return principled(Base_Color=build.texture(picture))


@pytest.mark.parametrize(
    ("make", "albedo"),
    [
        (None, 0.8),
        (without_nodes, 0.8),
        (lambda: principled(Base_Color=build.texture(None)), 0.5),
        (with_missing_file, 0.5),
    ],
)
def test_odd_materials_have_a_sensible_albedo(make, albedo):
    light, truth = bounce_from(build.matte(1.0))
    bpy.data.objects["Wall"].data.materials[0] = make and make()
    summary = bake([bpy.data.objects["Floor"]])
    assert error(light_at(POINTS), albedo * light) < 0.01
    assert error(light, truth) < 0.02
    assert [notice.object for notice in summary.notices] == ["Wall"] * (make is with_missing_file)


@pytest.mark.parametrize(
    ("make", "allowed"),
    [
        (lambda: build.material(lambda tree: node(tree, "BsdfAnisotropic", {0: 0.5, "Roughness": 0.7})), 0.1),
        (lambda: principled(Base_Color=0.5, Metallic=1, Roughness=0.7), 0.1),
        (lambda: principled(Base_Color=0.05, Specular_IOR_Level=0.5, Roughness=0.5), 0.1),
        (lambda: principled(Base_Color=0.02, Specular_IOR_Level=1, Roughness=0.3), 0.12),
        (lambda: principled(Base_Color=0.5, Specular_IOR_Level=0.5, Roughness=0.5), 0.03),
    ],
)
def test_shiny_surfaces_bounce_as_much_as_in_cycles(make, allowed):
    """Under an even sky, where the direction of the reflection makes no difference."""
    build.plane(size=40, material=make())
    above = build.plane("Above", 0.01, at=(0, 0, 1), turn=(180, 0, 0))
    build.world()
    bake([above])
    assert error(light_at((0, 0, 1), (0, 0, -1)), cycles_light((0, 0, 1), (0, 0, -1), samples=8192)) < allowed


@pytest.mark.parametrize("inputs", [{"Metallic": 1}, {"Transmission_Weight": 1}, {"Base_Color": 0.0}, {"Alpha": 0}])
def test_light_on_a_receiver_does_not_depend_on_its_material(inputs):
    build.plane(material=principled(**inputs))
    build.sun()
    build.world(0.5)
    bake()
    assert light_at(POINTS) == pytest.approx(1.5, rel=0.002)


def shadow_of(material, layers=1, points=((0, 0, 0),)):
    floor = build.plane()
    for layer in range(layers):
        build.plane("Card", 2, material, at=(0, 0, 1 + layer / 100))
    build.sun()
    bake([floor], bounces=0)
    return light_at(points)


def test_alpha_cut_shadow_follows_the_texture():
    material = principled(Alpha=build.texture(build.image(HALVES), "Alpha"))
    assert shadow_of(material, points=[(-0.1, 0, 0), (0.1, 0, 0)])[:, 0] == pytest.approx([0, 1], abs=0.002)


@pytest.mark.parametrize(("alpha", "layers"), [(0.5, 1), (0.1, 20)])
def test_see_through_layers_multiply(alpha, layers):
    assert shadow_of(principled(Alpha=alpha), layers) == pytest.approx((1 - alpha) ** layers, rel=0.002)


@pytest.mark.parametrize(
    ("make", "layers"),
    [
        (lambda tint: principled(Base_Color=tint, Transmission_Weight=1), 2),
        (lambda tint: build.material(lambda tree: node(tree, "BsdfGlass", {0: tint})), 1),
        (lambda tint: build.material(lambda tree: node(tree, "BsdfTransparent", {0: tint})), 1),
    ],
)
def test_sun_passes_glass_tinted(make, layers):
    assert shadow_of(make((0.9, 0.4, 0.1)), layers)[0] == pytest.approx((0.9, 0.4, 0.1), rel=0.002)


def test_sky_passes_a_see_through_roof():
    floor = build.plane()
    build.plane("Roof", 4, principled(Alpha=0.4), at=(0, 0, 0.5))
    build.world()
    bake([floor])
    assert error(light_at(POINTS), cycles_light(POINTS)) < 0.015


def test_reading_leaves_the_artists_images_alone():
    picture = build.image(HALVES)
    material = principled(Base_Color=build.texture(picture))
    nodes = material.node_tree.nodes
    nodes.active = next(each for each in nodes if each.type == "TEX_IMAGE")
    build.box(material=material)
    build.sun()
    bake()
    assert pixels(picture) == pytest.approx(HALVES) and not picture.is_dirty
    assert set(bpy.data.images.keys()) == {"Texture", "Lightmap"}


def test_volume_and_light_path_get_one_warning_each():
    build.sun()
    build.plane()
    fog = bpy.data.materials.new("Fog")
    build.tree_of(fog).links.clear()
    build.box("Fog", material=build.wire(fog, lambda tree: node(tree, "VolumeScatter"), "Volume"), at=(0, 0, 1))
    trick = principled(Alpha=lambda tree: node(tree, "LightPath").outputs["Is Camera Ray"])
    for _ in range(2):
        build.box("Trick", material=trick, at=(0, 0, 3))
    assert sorted(notice.object[:3] for notice in bake().notices) == ["Fog", "Tri"]
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(1, rel=0.002)


def paint_tile(path, color):
    tile = bpy.data.images.new("Tile", 4, 4)
    tile.generated_color = (*color, 1)
    tile.save(filepath=str(path))
    bpy.data.images.remove(tile)


def tiled(path):
    paint_tile(path, (1, 0, 0))
    picture = bpy.data.images.load(str(path))
    picture.source = "TILED"
    assert "<UDIM>" in picture.filepath
    return picture


def test_missing_tiles_are_read_as_grey(tmp_path):
    light, _ = bounce_from(build.matte(0.5))
    bpy.data.objects["Wall"].data.materials[0] = principled(
        Base_Color=build.texture(tiled(tile := tmp_path / "a.1001.png"))
    )
    tile.unlink()
    assert [notice.object for notice in bake([bpy.data.objects["Floor"]]).notices] == ["Wall"]
    assert error(light_at(POINTS), light) < 0.01


def test_a_tile_that_was_repainted_on_disk_is_read_again(tmp_path):
    picture = tiled(tile := tmp_path / "a.1001.png")
    red, truth = bounce_from(principled(Base_Color=build.texture(picture)))
    assert error(red, truth) < 0.025
    paint_tile(tile, (0, 0, 1))
    picture.reload()
    bake([bpy.data.objects["Floor"]])
    assert error(light_at(POINTS), red[:, ::-1]) < 0.01


@pytest.mark.parametrize("kind", ["OBJECT", "INSTANCER", "VIEW_LAYER"])
def test_custom_property(kind, scene):
    def tint(tree):
        return node(tree, "Attribute", attribute_name="tint", attribute_type=kind).outputs[0]

    def prepare(wall):
        scene.collection.objects.unlink(wall)
        (kit := build.collection("Kit", linked=False)).objects.link(wall)
        wall["tint"], build.instance_of(kit)["tint"], scene["tint"] = (0.9, 0.3, 0.1), (0.3, 0.9, 0.1), (0.1, 0.3, 0.9)

    assert error(*bounce_from(principled(Base_Color=tint), prepare)) < 0.025
