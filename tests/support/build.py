"""Building scenes in code."""

import math

import bmesh
import bpy
import numpy as np
from mathutils import Matrix


def empty_scene():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy.context.scene


def add(name, data, at=(0, 0, 0), turn=(0, 0, 0), scale=(1, 1, 1), collection=None):
    """`turn` is in degrees."""
    obj = bpy.data.objects.new(name, data)
    obj.location, obj.rotation_euler, obj.scale = at, np.radians(turn), scale
    (collection or bpy.context.scene.collection).objects.link(obj)
    return obj


def mesh(name, vertices, faces, material=None, edges=(), **placement):
    data = bpy.data.meshes.new(name)
    data.from_pydata([tuple(vertex) for vertex in vertices], edges, faces)
    data.materials.append(material or matte())
    return add(name, data, **placement)


def _generated(name, make, material, smooth=False, inward=False, **placement):
    shape = bmesh.new()
    shape.loops.layers.uv.new("UVMap")
    make(shape)
    if inward:
        bmesh.ops.reverse_faces(shape, faces=shape.faces)
    obj = mesh(name, [], [], material, **placement)
    shape.to_mesh(obj.data)
    shape.free()
    if smooth:
        obj.data.shade_smooth()
    return obj


def plane(name="Floor", size=4.0, material=None, cuts=1, **options):
    """Facing up."""
    matrix = Matrix.Diagonal((*np.broadcast_to(size, 2), 1, 1))
    return _generated(
        name,
        lambda shape: bmesh.ops.create_grid(
            shape, x_segments=cuts, y_segments=cuts, size=0.5, matrix=matrix, calc_uvs=True
        ),
        material,
        **options,
    )


def box(name="Box", size=1.0, material=None, **options):
    matrix = Matrix.Diagonal((*np.broadcast_to(size, 3), 1))
    return _generated(
        name, lambda shape: bmesh.ops.create_cube(shape, size=1, matrix=matrix, calc_uvs=True), material, **options
    )


def sphere(name="Sphere", radius=0.5, material=None, segments=24, **options):
    def make(shape):
        bmesh.ops.create_uvsphere(shape, u_segments=segments, v_segments=segments // 2, radius=radius, calc_uvs=True)

    return _generated(name, make, material, smooth=True, **options)


def cylinder(name="Cylinder", radius=0.5, height=1.0, material=None, segments=24, **options):
    def make(shape):
        bmesh.ops.create_cone(
            shape, cap_ends=True, segments=segments, radius1=radius, radius2=radius, depth=height, calc_uvs=True
        )

    obj = _generated(name, make, material, smooth=True, **options)
    obj.data.set_sharp_from_angle(angle=1.0)
    return obj


def ribbon(name, inner, outer, **options):
    """Quads between two rows of points."""
    count = len(inner)
    return mesh(name, [*inner, *outer], [(i, count + i, count + i + 1, i + 1) for i in range(count - 1)], **options)


def lamp(kind="POINT", energy=100.0, at=(0, 0, 2), turn=(0, 0, 0), scale=(1, 1, 1), collection=None, **settings):
    data = bpy.data.lights.new(kind.title(), kind)
    for name, value in {"energy": energy, "angle" if kind == "SUN" else "shadow_soft_size": 0, **settings}.items():
        setattr(data, name, value)
    return add(data.name, data, at, turn, scale, collection)


def sun(energy=math.pi, turn=(0, 0, 0), **settings):
    """By default it gives a floor a light of 1."""
    return lamp("SUN", energy, turn=turn, **settings)


def tree_of(owner):
    if bpy.app.version < (5, 0, 0):
        owner.use_nodes = True
    return owner.node_tree


def node(tree, kind, inputs=None, **settings):
    """Inputs, by name or number, are values or sockets."""
    made = tree.nodes.new(f"ShaderNode{kind}" if hasattr(bpy.types, f"ShaderNode{kind}") else kind)
    for name, value in settings.items():
        setattr(made, name, value)
    for name, value in (inputs or {}).items():
        socket = made.inputs[name]
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, socket)
        else:
            socket.default_value = (*np.broadcast_to(value, 3), 1) if socket.type == "RGBA" else value
    return made


def wire(owner, make, socket="Surface"):
    """Feed the output of a material, world or lamp with the node that `make(tree)` returns."""
    tree = tree_of(owner)
    tree.links.new(make(tree).outputs[0], tree.get_output_node("ALL").inputs[socket])
    return owner


def material(make, name="Material"):
    return wire(bpy.data.materials.new(name), make)


def principled(**inputs):
    """Without a specular layer. Underscores in the names are spaces; a value may be a function of the tree."""

    def make(tree):
        values = {name.replace("_", " "): value(tree) if callable(value) else value for name, value in inputs.items()}
        return node(tree, "BsdfPrincipled", {"Specular IOR Level": 0, "Roughness": 1, **values})

    return material(make)


def matte(color=0.5):
    return principled(Base_Color=color)


def glowing(color=1.0, strength=1.0, albedo=0.0):
    return principled(Base_Color=albedo, Emission_Color=color, Emission_Strength=strength)


def world(color=1.0, strength=1.0):
    """`color` may be a function of the tree."""
    bpy.context.scene.world = bpy.data.worlds.new("World")
    return wire(
        bpy.context.scene.world,
        lambda tree: node(tree, "Background", {0: color(tree) if callable(color) else color, 1: strength}),
    )


def image(pixels, name="Texture", float_buffer=True):
    """Packed, from (height, width, 3 or 4) values, bottom row first."""
    pixels = np.asarray(pixels, "f")
    made = bpy.data.images.new(name, pixels.shape[1], pixels.shape[0], alpha=True, float_buffer=float_buffer)
    made.alpha_mode = "CHANNEL_PACKED"
    made.pixels.foreach_set(np.pad(pixels, ((0, 0), (0, 0), (0, 4 - pixels.shape[2])), constant_values=1).ravel())
    made.pack()
    return made


def texture(picture, output="Color", interpolation="Closest"):
    return lambda tree: node(tree, "TexImage", image=picture, interpolation=interpolation).outputs[output]


def select(*objects):
    bpy.context.view_layer.update()
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    if objects:
        bpy.context.view_layer.objects.active = objects[0]


def collection(name, linked=True):
    made = bpy.data.collections.new(name)
    if linked:
        bpy.context.scene.collection.children.link(made)
    return made


def instance_of(source, **placement):
    obj = add(f"{source.name} instance", None, **placement)
    obj.instance_type, obj.instance_collection = "COLLECTION", source
    return obj


def geometry_nodes(obj, make):
    """Give an object a modifier whose result is `make(tree, input geometry)`."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    node(tree, "NodeGroupOutput", {0: make(tree, node(tree, "NodeGroupInput").outputs[0])})
    obj.modifiers.new("Nodes", "NODES").node_group = tree


def camera(at, target, lens=30):
    obj = add("Camera", bpy.data.cameras.new("Camera"), at)
    obj.data.lens, obj.rotation_euler = (
        lens,
        (obj.location - Matrix.Translation(target).translation).to_track_quat("Z", "Y").to_euler(),
    )
    bpy.context.scene.camera = obj
    return obj


def save(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def reopen(path):
    bpy.ops.wm.open_mainfile(filepath=str(save(path)))
