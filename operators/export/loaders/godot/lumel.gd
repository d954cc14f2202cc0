# Attach to the root of the imported scene.glb. In the Import dock, set Light Baking to Static, which keeps UV2.
# It hands the pages to a LightmapGI, so the materials stay as they are.
@tool
extends Node3D

const ProbeGrid := preload("lumel_probes.gd")
const SHADOWS_OVER_MASK := 2  # LightmapGIData.SHADOWMASK_MODE_OVERLAY, which older versions lack
const FAINTEST_LIGHT := 0.001  # where a lamp's range ends
# The Compatibility renderer takes a sky's colour for sRGB, which darkens a PanoramaSkyMaterial.
const SKY_SHADER := """
shader_type sky;
uniform sampler2D picture : filter_linear;
uniform bool wants_srgb;
void sky() {
	vec3 light = texture(picture, SKY_COORDS).rgb;
	COLOR = wants_srgb ? max(1.055 * pow(light, vec3(1.0 / 2.4)) - 0.055, vec3(0.0)) : light;
}
"""


func _ready() -> void:
	var folder: String = get_script().resource_path.get_base_dir()
	var manifest: Dictionary = JSON.parse_string(FileAccess.get_file_as_string(folder.path_join("lightmaps.json")))
	var lightmap := LightmapGI.new()
	var data := LightmapGIData.new()
	add_child(lightmap, false, INTERNAL_MODE_BACK)
	_add_pages(folder, manifest, lightmap, data)
	if manifest.has("probes"):
		data.probe_data = ProbeGrid.new(manifest.probes).data()
	lightmap.light_data = data
	_set_up_lamps(manifest)
	for probe: Dictionary in manifest.get("reflections", {}).get("probes", []):
		_add_reflections(_vector(probe.centre), _vector(probe.low), _vector(probe.high), manifest.has("probes"))
	if get_world_3d().environment == null:
		_add_sky(load(folder.path_join(manifest.sky.file)), manifest.view)


func _by_name(type: String) -> Dictionary:
	var nodes := {}
	for node in find_children("*", type, true, false):
		nodes[String(node.name)] = node
	return nodes


func _add_pages(folder: String, manifest: Dictionary, lightmap: LightmapGI, data: LightmapGIData) -> void:
	var meshes := _by_name("MeshInstance3D")
	for node: MeshInstance3D in meshes.values():
		node.gi_mode = GeometryInstance3D.GI_MODE_DYNAMIC  # lit by the probes, unless it turns out to be baked
	var side := 1
	for page: Dictionary in manifest.pages:
		side = maxi(side, int(page.size))
	var brightened := {}
	for entry: Dictionary in manifest.objects:
		var node: MeshInstance3D = meshes.get(String(entry.name).validate_node_name())
		if node == null:
			push_warning("Lumel: no mesh is named %s" % entry.name)
			continue
		node.gi_mode = GeometryInstance3D.GI_MODE_STATIC
		if entry.has("page"):
			var share: float = manifest.pages[int(entry.page)].size / side
			data.add_user(lightmap.get_path_to(node), Rect2(0, 0, share, share), int(entry.page), -1)
		else:
			_show_vertex_light(node, entry.vertex_scale, brightened)
	if manifest.pages.is_empty():
		return
	var lights: Array = manifest.pages.map(func(page): return _image(folder, page.layers.light.hdr, Image.FORMAT_RGBAH))
	data.lightmap_textures = [_stacked(lights, side)]
	# Godot has a shadowmask since 4.4, and only for a sun.
	var suns: Array = manifest.lamps.filter(func(lamp): return lamp.distant)
	if suns.size() == 1 and "shadowmask_textures" in data:
		var masks: Array = manifest.pages.map(func(page): return _sun_mask(folder, page, suns[0].name))
		data.set("shadowmask_textures", Array([_stacked(masks, side)], TYPE_OBJECT, "TextureLayered", null))
		lightmap.set("shadowmask_mode", SHADOWS_OVER_MASK)


func _sun_mask(folder: String, page: Dictionary, sun: String) -> Image:
	var side := int(page.size)
	var channel: int = page.layers.get("shadowmask", {}).get("lamps", []).find(sun)
	var passing := PackedByteArray()
	passing.resize(side * side)
	passing.fill(255)
	if channel >= 0:
		var channels := _image(folder, page.layers.shadowmask.file, Image.FORMAT_RGBA8).get_data()
		for texel in passing.size():
			passing[texel] = channels[4 * texel + channel]
	return Image.create_from_data(side, side, false, Image.FORMAT_R8, passing)


# Godot takes a glTF's intensity for its own energy, which is pi times as strong, and lets light fade more slowly.
func _set_up_lamps(manifest: Dictionary) -> void:
	var lamps := _by_name("Light3D")
	for entry: Dictionary in manifest.lamps:
		var lamp: Light3D = lamps.get(String(entry.name).validate_node_name())
		if lamp != null:
			lamp.light_energy = entry.intensity / PI
			lamp.light_bake_mode = Light3D.BAKE_DYNAMIC
			lamp.shadow_enabled = true
			if not entry.distant:
				lamp.set_param(Light3D.PARAM_ATTENUATION, 2)
				lamp.set_param(Light3D.PARAM_RANGE, sqrt(lamp.light_energy / FAINTEST_LIGHT))


func _vector(values: Array) -> Vector3:
	return Vector3(values[0], values[1], values[2])


# Godot draws its own picture there, of the lit level. Without light probes, that also lights what has no lightmap.
func _add_reflections(centre: Vector3, low: Vector3, high: Vector3, has_light_probes: bool) -> void:
	var probe := ReflectionProbe.new()
	if has_light_probes:
		probe.ambient_mode = ReflectionProbe.AMBIENT_DISABLED
	probe.position = (low + high) / 2
	probe.size = (high - low) + Vector3.ONE * 0.2
	probe.origin_offset = centre - probe.position
	probe.box_projection = true
	probe.blend_distance = 0.05
	add_child(probe, false, INTERNAL_MODE_BACK)


func _add_sky(picture: Texture2D, view: Dictionary) -> void:
	var material := ShaderMaterial.new()
	material.shader = Shader.new()
	material.shader.code = SKY_SHADER
	material.set_shader_parameter("picture", picture)
	material.set_shader_parameter("wants_srgb", RenderingServer.get_rendering_device() == null)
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


func _image(folder: String, file: String, format: Image.Format) -> Image:
	var image: Image = load(folder.path_join(file)).get_image()
	if image.is_compressed():
		image.decompress()
	image.clear_mipmaps()
	image.convert(format)
	return image


# The layers of an array have one size, so a smaller page takes a corner of its layer.
func _stacked(pages: Array, side: int) -> Texture2DArray:
	var layers: Array[Image] = []
	for page: Image in pages:
		page.crop(side, side)
		layers.append(page)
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
