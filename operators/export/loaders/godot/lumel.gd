# Attach to the root of the imported scene.glb. In the Import dock, set Light Baking to Disabled, which keeps UV2.
@tool
extends Node3D

const SHADER := preload("lumel.gdshader")


func _ready() -> void:
	var folder: String = get_script().resource_path.get_base_dir()
	var manifest: Dictionary = JSON.parse_string(FileAccess.get_file_as_string(folder.path_join("lightmaps.json")))
	for entry: Dictionary in manifest.objects:
		var node := find_child(String(entry.name).validate_node_name(), true, false) as MeshInstance3D
		if node == null:
			push_warning("Lumel: no mesh is named %s" % entry.name)
			continue
		for surface in node.mesh.get_surface_count():
			var source := node.mesh.surface_get_material(surface) as BaseMaterial3D
			var material := ShaderMaterial.new()
			material.shader = SHADER
			material.set_shader_parameter("albedo", source.albedo_color)
			material.set_shader_parameter("albedo_texture", source.albedo_texture)
			material.set_shader_parameter("vertex_scale", entry.get("vertex_scale", 0.0))
			if entry.has("page"):
				var file: String = manifest.pages[int(entry.page)].layers.light.hdr
				material.set_shader_parameter("lightmap", load(folder.path_join(file)))
			node.set_surface_override_material(surface, material)
