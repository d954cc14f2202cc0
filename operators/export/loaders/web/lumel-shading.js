// The shading that the loaders for three.js and Babylon.js share, as GLSL. Only numbers are put into it.

const float = (value) => Number(value).toExponential(7);
const vec3 = (values) => `vec3(${values.map(float)})`;

/** Functions of a place in the level's own space. They read the samplers that `samplerNames` lists. */
export function shadingFunctions(manifest, page) {
  const masked = manifest.pages[page]?.layers.shadowmask?.lamps ?? [];
  return `
  ${samplerNames.map((name) => `uniform highp sampler2D ${name};`).join('\n')}
  ${reflections(manifest.reflections?.probes)}
  ${probes(manifest.probes)}
  // How much of the lamp in that direction arrives. Engines tell a shader no more about a lamp.
  float lumelShadow(vec3 place, vec3 toLamp, vec2 uv) {
    ${manifest.lamps.map(({ name, distant, place }) => (masked.includes(name)
      ? `if (dot(toLamp, normalize(${vec3(place)} ${distant ? '' : '- place'})) > 0.99999) return texture(lumelMask, uv)[${masked.indexOf(name)}];`
      : '')).join('\n')}
    return 1.0;
  }`;
}

export const samplerNames = ['lumelReflections', 'lumelProbes', 'lumelMask'];

function reflections(list) {
  if (!list) {
    return `vec3 lumelReflection(vec3 place, vec3 toward, vec3 facing, float roughness, vec3 light) { return light; }
    vec3 lumelAmbient(vec3 place, vec3 facing) { return vec3(0.0); }`;
  }
  const table = (key) => `const vec3 lumel_${key}[${list.length}] = vec3[](${list.map((probe) => vec3(probe[key]))});`;
  return `
  ${['centre', 'low', 'high'].map(table).join('\n')}
  // The nearest probe whose box holds the place, or else the one whose box is nearest.
  int lumelProbeAt(vec3 place) {
    int best = 0;
    float least = 1e30;
    for (int probe = 0; probe < ${list.length}; probe++) {
      float outside = length(max(max(lumel_low[probe] - place, place - lumel_high[probe]), 0.0));
      float cost = 20.0 * outside + distance(place, lumel_centre[probe]);
      if (cost < least) { least = cost; best = probe; }
    }
    return best;
  }
  vec3 lumelLevel(int probe, vec3 toward, float level) {
    vec2 around = vec2(atan(-toward.z, toward.x + 1e-9) / 6.283185 + 0.5, acos(clamp(-toward.y, -1.0, 1.0)) / 3.141593);
    vec2 size = vec2(256.0, 128.0) / exp2(min(level, 2.0));
    vec2 corner = level < 1.0 ? vec2(0.0) : level < 2.0 ? vec2(256.0, 0.0)
      : vec2(256.0 + 64.0 * mod(level, 2.0), 32.0 + 32.0 * floor(level / 2.0));
    vec2 uv = (corner + clamp(around * size, vec2(0.5), size - 0.5) + vec2(0.0, 128.0 * float(probe))) / vec2(384.0, ${float(128 * list.length)});
    return textureLod(lumelReflections, vec2(uv.x, 1.0 - uv.y), 0.0).rgb;
  }
  vec3 lumelAmbient(vec3 place, vec3 facing) {
    return lumelLevel(lumelProbeAt(place + 0.1 * facing), facing, 5.0);
  }
  // Projected onto the probe's box. The rougher the surface, the more it follows the light that it has itself.
  vec3 lumelReflection(vec3 place, vec3 toward, vec3 facing, float roughness, vec3 light) {
    int probe = lumelProbeAt(place + 0.1 * facing);
    toward = normalize(mix(toward, facing, roughness * roughness * roughness * roughness)) + 1e-9;
    vec3 exits = max((lumel_high[probe] - place) / toward, (lumel_low[probe] - place) / toward);
    vec3 projected = normalize(place + toward * max(min(exits.x, min(exits.y, exits.z)), 0.0) - lumel_centre[probe]);
    toward = normalize(mix(projected, toward, roughness));
    float level = min(5.0 * roughness, 4.999);
    vec3 seen = mix(lumelLevel(probe, toward, floor(level)), lumelLevel(probe, toward, floor(level) + 1.0), fract(level));
    float ratio = dot(light, vec3(1.0)) / (dot(lumelLevel(probe, facing, 5.0), vec3(1.0)) + 1e-9);
    return seen * mix(min(3.0 * ratio, 1.0), min(ratio, 4.0), smoothstep(0.1, 0.6, roughness));
  }`;
}

function probes(grid) {
  if (!grid) return 'vec3 lumelProbeLight(vec3 place, vec3 facing) { return lumelAmbient(place, facing); }';
  return `
  vec3 lumelProbeLight(vec3 place, vec3 n) {
    const vec3 counts = ${vec3(grid.counts)};
    vec3 cell = clamp((place - ${vec3(grid.origin)}) / ${float(grid.spacing)} + 0.3 * n, vec3(0.0), counts - 1.0);
    // The harmonics' basis, times the cosine lobe over pi.
    float basis[9] = float[](0.282095, 0.325735 * n.y, 0.325735 * n.z, 0.325735 * n.x, 0.273137 * n.x * n.y,
      0.273137 * n.y * n.z, 0.078848 * (3.0 * n.z * n.z - 1.0), 0.273137 * n.x * n.z, 0.136569 * (n.x * n.x - n.y * n.y));
    vec2 size = vec2(9.0 * counts.x, counts.y * counts.z);
    vec3 light = vec3(0.0);
    for (int term = 0; term < 9; term++) {
      vec2 texel = cell.xy + 0.5 + counts.xy * vec2(float(term), floor(cell.z));
      light += basis[term] * mix(textureLod(lumelProbes, texel / size, 0.0).rgb,
        textureLod(lumelProbes, (texel + vec2(0.0, counts.y)) / size, 0.0).rgb, fract(cell.z));
    }
    return max(light, 0.0);
  }`;
}

/** The grid of light probes as { data, width, height } of RGBA floats, with a block of columns for each harmonic. */
export function probeImage(grid) {
  const [across] = grid.counts;
  const data = new Float32Array(grid.coefficients.length * 9 * 4);
  grid.coefficients.forEach((values, index) => {
    for (let term = 0; term < 9; term++) {
      const texel = (Math.floor(index / across) * 9 + term) * across + (index % across);
      data.set(values.slice(3 * term, 3 * term + 3), 4 * texel);
    }
  });
  return { data, width: 9 * across, height: grid.coefficients.length / across };
}

/** Scene-linear light to the screen, as Blender's view transform and exposure do. It reads the sampler lumelView. */
export function displayFunction({ exposure, steps, lowest_stop: lowest, stops }) {
  return `
  uniform sampler2D lumelView;
  vec3 lumelDisplay(vec3 light) {
    const float steps = ${float(steps)};
    vec3 place = (log2(max(light * ${float(exposure)}, 1e-9)) - (${float(lowest)})) / ${float(stops)};
    place = clamp(place, 0.0, 0.9999) * (steps - 1.0);
    vec2 uv = vec2(place.r + floor(place.b) * steps + 0.5, steps - 0.5 - place.g) / vec2(steps * steps, steps);
    return mix(textureLod(lumelView, uv, 0.0).rgb, textureLod(lumelView, uv + vec2(1.0 / steps, 0.0), 0.0).rgb, fract(place.b));
  }`;
}
