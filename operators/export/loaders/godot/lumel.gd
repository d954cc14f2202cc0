# Attach to the root of the imported scene.glb. In the Import dock, set Light Baking to Static, which keeps UV2.
# It hands the pages to a LightmapGI, so the materials stay as they are.
@tool
extends Node3D


func _ready() -> void:
	var folder: String = get_script().resource_path.get_base_dir()
	var manifest: Dictionary = JSON.parse_string(FileAccess.get_file_as_string(folder.path_join("lightmaps.json")))
	var meshes := {}
	for node: MeshInstance3D in find_children("*", "MeshInstance3D", true, false):
		meshes[String(node.name)] = node
	var side := 1
	for page: Dictionary in manifest.pages:
		side = maxi(side, int(page.size))

	var lightmap := LightmapGI.new()
	add_child(lightmap, false, INTERNAL_MODE_BACK)
	var data := LightmapGIData.new()
	var brightened := {}
	for entry: Dictionary in manifest.objects:
		var node: MeshInstance3D = meshes.get(String(entry.name).validate_node_name())
		if node == null:
			push_warning("Lumel: no mesh is named %s" % entry.name)
		elif entry.has("page"):
			var share: float = manifest.pages[int(entry.page)].size / side
			node.gi_mode = GeometryInstance3D.GI_MODE_STATIC
			data.add_user(lightmap.get_path_to(node), Rect2(0, 0, share, share), int(entry.page), -1)
		else:
			_show_vertex_light(node, entry.vertex_scale, brightened)
	if not manifest.pages.is_empty():
		data.lightmap_textures = [_stacked(folder, manifest.pages, side)]
		lightmap.light_data = data
	for probe: Dictionary in manifest.get("reflections", {}).get("probes", []):
		_add_reflections(_vector(probe.centre), _vector(probe.low), _vector(probe.high))
	if get_world_3d().environment == null:
		_add_sky(load(folder.path_join(manifest.sky.file)), manifest.view)


func _vector(values: Array) -> Vector3:
	return Vector3(values[0], values[1], values[2])


# Godot draws its own picture there, of the lit level. That also lights what has no lightmap.
func _add_reflections(centre: Vector3, low: Vector3, high: Vector3) -> void:
	var probe := ReflectionProbe.new()
	probe.position = (low + high) / 2
	probe.size = (high - low) + Vector3.ONE * 0.2
	probe.origin_offset = centre - probe.position
	probe.box_projection = true
	probe.blend_distance = 0.05
	add_child(probe, false, INTERNAL_MODE_BACK)


func _add_sky(picture: Texture2D, view: Dictionary) -> void:
	var material := PanoramaSkyMaterial.new()
	material.panorama = picture
	var world := WorldEnvironment.new()
	world.environment = Environment.new()
	world.environment.background_mode = Environment.BG_SKY
	world.environment.sky = Sky.new()
	world.environment.sky.sky_material = material
	world.environment.sky_rotation = Vector3(0, PI / 2, 0)
	world.environment.tonemap_exposure = view.exposure
	var mappers := {"AgX": Environment.TONE_MAPPER_AGX, "Filmic": Environment.TONE_MAPPER_FILMIC}
	world.environment.tonemap_mode = mappers.get(view.transform, Environment.TONE_MAPPER_LINEAR)
	add_child(world, false, INTERNAL_MODE_BACK)


# The layers of an array have one size, so a smaller page takes a corner of its layer.
func _stacked(folder: String, pages: Array, side: int) -> Texture2DArray:
	var layers: Array[Image] = []
	for page: Dictionary in pages:
		var image: Image = load(folder.path_join(page.layers.light.hdr)).get_image()
		if image.is_compressed():
			image.decompress()
		image.clear_mipmaps()
		image.convert(Image.FORMAT_RGBAH)
		image.crop(side, side)
		layers.append(image)
	var stack := Texture2DArray.new()
	stack.create_from_images(layers)
	return stack


func _show_vertex_light(node: MeshInstance3D, factor: float, brightened: Dictionary) -> void:
	for surface in node.mesh.get_surface_count():
		var source := node.mesh.surface_get_material(surface) as BaseMaterial3D
		if not brightened.has(source):
			var copy: BaseMaterial3D = source.duplicate()
			var color := source.albedo_color.srgb_to_linear() * Color(factor, factor, factor)
			copy.albedo_color = color.linear_to_srgb()
			copy.vertex_color_use_as_albedo = true
			brightened[source] = copy
		node.set_surface_override_material(surface, brightened[source])
