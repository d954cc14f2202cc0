shader_type spatial;
render_mode unshaded;

uniform vec4 albedo : source_color = vec4(1.0);
uniform sampler2D albedo_texture : source_color, hint_default_white;
uniform sampler2D lightmap : filter_linear, repeat_disable;
uniform float vertex_scale = 0.0;

void fragment() {
	vec3 light = vertex_scale > 0.0 ? COLOR.rgb * vertex_scale : texture(lightmap, UV2).rgb;
	ALBEDO = albedo.rgb * texture(albedo_texture, UV).rgb * light;
}
