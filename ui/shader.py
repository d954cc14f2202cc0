"""The preview's shader: texture times light, in one pass."""

from functools import cache

import gpu

from ..operators.blender.view_table import LOWEST_STOP, STEPS, STOPS

# Bits of its `features`.
LIGHTMAP, TEXTURE, CHECKER, NORMAL_MAP, NEAREST, MIRRORED, PROBE, VIEW, ARRIVING = (1 << bit for bit in range(9))

_VERTEX = """
void main() {
  local = position; shading = normal; texture_uv = uv; front_uv = lightmap_uv; back_uv = lightmap_back_uv;
  vertex_light = light;
  gl_Position = to_clip * vec4(position, 1.0);
  /* In front of the same faces in Blender's own drawing: by a little, and far away by a few steps of the depth. */
  gl_Position.z -= 2e-5 + 8e-7 * gl_Position.w;
}
"""

_FRAGMENT = """
#define has(feature) ((features & feature) != 0)
#define is_front (gl_FrontFacing != has(MIRRORED))
#define atlas_uv (is_front ? front_uv : back_uv)

/* Filtered here, since textures made from Python are not. */
vec4 filtered(sampler2D page, vec2 place) {
  ivec2 last = textureSize(page, 0) - 1, a = clamp(ivec2(floor(place)), ivec2(0), last);
  ivec2 b = clamp(ivec2(floor(place)) + 1, ivec2(0), last);
  vec2 share = fract(place);
  return mix(mix(texelFetch(page, a, 0), texelFetch(page, ivec2(b.x, a.y), 0), share.x),
             mix(texelFetch(page, ivec2(a.x, b.y), 0), texelFetch(page, b, 0), share.x), share.y);
}

vec4 bilinear(sampler2D page, vec2 uv) {
  return filtered(page, uv * vec2(textureSize(page, 0)) - 0.5);
}

vec3 to_world(vec3 v) {
  v *= has(MIRRORED) ? -1.0 : 1.0;
  return v + 2.0 * cross(turn.yzw, cross(turn.yzw, v) + turn.x * v);
}

vec3 tilt() {
  vec3 n = normalize(shading), dx = dFdx(local), dy = dFdy(local);
  vec2 du = dFdx(texture_uv), dv = dFdy(texture_uv);
  float side = sign(du.x * dv.y - du.y * dv.x);
  vec3 t = (dx * dv.y - dy * du.y) * side, b = (dy * du.x - dx * dv.x) * side;
  vec3 mapped = texture(normal_map, texture_uv).xyz * 2.0 - 1.0;
  if (side == 0.0) return vec3(0.0);
  t = normalize(t - n * dot(n, t));
  b = normalize(b - n * dot(n, b));
  return to_world(normalize(mapped.x * t + mapped.y * b + mapped.z * n) - n);
}

/* Linear again, since the overlay's buffer encodes it. */
vec3 displayed(vec3 value) {
  vec3 place = clamp((log2(max(value, vec3(1e-9))) - LOWEST_STOP) / STOPS, 0.0, 0.9999) * (STEPS - 1.0);
  vec2 lower = place.rg + vec2(floor(place.b) * STEPS, 0.0);
  vec3 shown = mix(filtered(view_table, lower), filtered(view_table, lower + vec2(STEPS, 0.0)), fract(place.b)).rgb;
  return mix(shown / 12.92, pow((shown + 0.055) / 1.055, vec3(2.4)), step(0.04045, shown));
}

/* 1 and -1 on alternate texels. It fades to 0 where they are smaller than a pixel, which would make moire. */
float checker(vec2 place) {
  vec2 width = fwidth(place) + 1e-6;
  vec2 wave = clamp(sin(3.14159 * mod(place, 2.0)) / (1.5 * width), -1.0, 1.0) * (1.0 - smoothstep(0.5, 1.0, width));
  return wave.x * wave.y;
}

void main() {
  float square = has(CHECKER) ? checker(atlas_uv * vec2(textureSize(lightmap, 0))) : 0.0;
  vec3 arriving = vertex_light;
  if (has(PROBE)) {
    vec3 n = to_world(normalize(is_front ? shading : -shading));
    vec2 angles = vec2(atan(n.y, n.x + 1e-9) / 6.28319 + 0.5, acos(clamp(n.z, -1.0, 1.0)) / 3.14159);
    arriving = filtered(lightmap, angles * vec2(textureSize(lightmap, 0) - 1)).rgb;
  } else if (has(LIGHTMAP)) {
    vec4 texel = bilinear(lightmap, atlas_uv);
    if (has(ARRIVING) && texel.a < 0.01) discard;
    arriving = has(ARRIVING) ? texel.rgb / texel.a : texel.rgb;
  }
  if (has(NORMAL_MAP)) {
    vec3 change = is_front ? tilt() : -tilt();
    arriving += bilinear(sh_x, atlas_uv).rgb * change.x + bilinear(sh_y, atlas_uv).rgb * change.y;
    arriving = max(arriving + bilinear(sh_z, atlas_uv).rgb * change.z, vec3(0.0));
  }
  vec4 surface = has(TEXTURE) ? texture(base_color, texture_uv) : vec4(1.0);
  if (has(NEAREST)) {
    surface = texelFetch(base_color, ivec2(fract(texture_uv) * vec2(textureSize(base_color, 0))), 0);
  }
  if (surface.a < 0.5) discard;
  if (has(CHECKER)) arriving = (0.25 + 0.6 * arriving / (arriving + 0.5)) * (0.725 - 0.275 * square);
  vec3 leaving = color.rgb * surface.rgb * arriving + emission.rgb;
  result = vec4(has(VIEW) ? displayed(leaving * exposure) : leaving, 1.0);
}
"""
_CONSTANTS = {
    "LIGHTMAP": LIGHTMAP, "TEXTURE": TEXTURE, "CHECKER": CHECKER, "NORMAL_MAP": NORMAL_MAP, "NEAREST": NEAREST,
    "MIRRORED": MIRRORED, "PROBE": PROBE, "VIEW": VIEW, "ARRIVING": ARRIVING, "STEPS": float(STEPS),
    "LOWEST_STOP": float(LOWEST_STOP), "STOPS": float(STOPS),
}  # fmt: skip


@cache
def preview_shader() -> gpu.types.GPUShader:
    varying = gpu.types.GPUStageInterfaceInfo("lumel_preview")
    for kind, name in (
        ("VEC3", "local"),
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
    for slot, name in enumerate(("lightmap", "base_color", "normal_map", "sh_x", "sh_y", "sh_z", "view_table")):
        info.sampler(slot, "FLOAT_2D", name)
    for kind, name in (
        ("MAT4", "to_clip"),
        ("VEC4", "color"),
        ("VEC4", "emission"),
        ("VEC4", "turn"),
        ("FLOAT", "exposure"),
        ("INT", "features"),
    ):
        info.push_constant(kind, name)
    for name, value in _CONSTANTS.items():
        info.define(name, f"({value})")
    info.vertex_out(varying)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(_VERTEX)
    info.fragment_source(_FRAGMENT)
    return gpu.shader.create_from_info(info)
