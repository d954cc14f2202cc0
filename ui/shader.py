"""The preview's shader: texture times light, in one pass."""

from functools import cache

import gpu

# Bits of its `features`.
LIGHTMAP, TEXTURE, CHECKER, NORMAL_MAP, NEAREST = 1, 2, 4, 8, 16

_VERTEX = """
void main() {
  world = position; shading = normal; texture_uv = uv; front_uv = lightmap_uv; back_uv = lightmap_back_uv;
  vertex_light = light;
  gl_Position = to_clip * vec4(position, 1.0);
  gl_Position.z -= depth_bias * (perspective != 0 ? 1.0 : gl_Position.w);
}
"""

_FRAGMENT = """
#define atlas_uv (gl_FrontFacing ? front_uv : back_uv)

/* Filtered here, since textures made from Python are not. */
vec3 bilinear(sampler2D page) {
  ivec2 size = textureSize(page, 0);
  vec2 place = atlas_uv * vec2(size) - 0.5, share = fract(place);
  ivec2 a = clamp(ivec2(floor(place)), ivec2(0), size - 1), b = clamp(ivec2(floor(place)) + 1, ivec2(0), size - 1);
  return mix(mix(texelFetch(page, a, 0), texelFetch(page, ivec2(b.x, a.y), 0), share.x),
             mix(texelFetch(page, ivec2(a.x, b.y), 0), texelFetch(page, b, 0), share.x), share.y).rgb;
}

vec3 tilt() {
  vec3 n = normalize(shading), dx = dFdx(world), dy = dFdy(world);
  vec2 du = dFdx(texture_uv), dv = dFdy(texture_uv);
  float side = sign(du.x * dv.y - du.y * dv.x);
  vec3 t = (dx * dv.y - dy * du.y) * side, b = (dy * du.x - dx * dv.x) * side;
  vec3 mapped = texture(normal_map, texture_uv).xyz * 2.0 - 1.0;
  if (side == 0.0) return vec3(0.0);
  t = normalize(t - n * dot(n, t));
  b = normalize(b - n * dot(n, b));
  return normalize(mapped.x * t + mapped.y * b + mapped.z * n) - n;
}

void main() {
  vec3 arriving = (features & 1) != 0 ? bilinear(lightmap) : vertex_light;
  if ((features & 8) != 0) {
    vec3 change = gl_FrontFacing ? tilt() : -tilt();
    arriving += bilinear(sh_x) * change.x + bilinear(sh_y) * change.y + bilinear(sh_z) * change.z;
    arriving = max(arriving, vec3(0.0));
  }
  vec4 surface = (features & 2) != 0 ? texture(base_color, texture_uv) : vec4(1.0);
  if ((features & 16) != 0) {
    surface = texelFetch(base_color, ivec2(fract(texture_uv) * vec2(textureSize(base_color, 0))), 0);
  }
  if (surface.a < 0.5) discard;
  if ((features & 4) != 0) {
    ivec2 texel = ivec2(floor(atlas_uv * vec2(textureSize(lightmap, 0))));
    arriving = (0.25 + 0.6 * arriving / (arriving + 0.5)) * (((texel.x + texel.y) & 1) != 0 ? 1.0 : 0.45);
  }
  result = vec4(color.rgb * surface.rgb * arriving + emission.rgb, 1.0);
}
"""


@cache
def preview_shader() -> gpu.types.GPUShader:
    varying = gpu.types.GPUStageInterfaceInfo("lumel_preview")
    for kind, name in (
        ("VEC3", "world"),
        ("VEC3", "shading"),
        ("VEC2", "texture_uv"),
        ("VEC2", "front_uv"),
        ("VEC2", "back_uv"),
        ("VEC3", "vertex_light"),
    ):
        varying.smooth(kind, name)
    info = gpu.types.GPUShaderCreateInfo()
    for slot, (kind, name) in enumerate(
        (
            ("VEC3", "position"),
            ("VEC3", "normal"),
            ("VEC2", "uv"),
            ("VEC2", "lightmap_uv"),
            ("VEC2", "lightmap_back_uv"),
            ("VEC3", "light"),
        )
    ):
        info.vertex_in(slot, kind, name)
    for slot, name in enumerate(("lightmap", "base_color", "normal_map", "sh_x", "sh_y", "sh_z")):
        info.sampler(slot, "FLOAT_2D", name)
    for kind, name in (
        ("MAT4", "to_clip"),
        ("VEC4", "color"),
        ("VEC4", "emission"),
        ("FLOAT", "depth_bias"),
        ("INT", "perspective"),
        ("INT", "features"),
    ):
        info.push_constant(kind, name)
    info.vertex_out(varying)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(_VERTEX)
    info.fragment_source(_FRAGMENT)
    return gpu.shader.create_from_info(info)
