// Loads a Lumel export into three.js. Add no ambient or environment light to baked surfaces: the bake has it.
import * as THREE from 'three';
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';
import { EXRLoader } from 'three/addons/loaders/EXRLoader.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { HDRLoader } from 'three/addons/loaders/HDRLoader.js';
import { decodePage, fetchFile, isEncoded } from './lumel-pages.js';
import { probeImage, shadingFunctions } from './lumel-shading.js';

const GROUP = 'group ';
const SLOPES = ['sh_x', 'sh_y', 'sh_z'];

const toHalf = (value) => THREE.DataUtils.toHalfFloat(Math.min(value, 65504));

/** Returns { scene, sky, gltf, manifest, groups, setGroups(weights), probeAt(position, lightProbe), light(object) }. */
export async function loadLumel(folder = './') {
  const manifest = await (await fetchFile(folder + 'lightmaps.json')).json();
  if (manifest.version !== 1) throw new Error(`This loader cannot read version ${manifest.version} of lightmaps.json`);
  const [gltf, ...pages] = await Promise.all([
    new GLTFLoader().setMeshoptDecoder(MeshoptDecoder).loadAsync(folder + manifest.model),
    ...manifest.pages.map((page) => loadPage(folder, page)),
  ]);
  const { reflections, probes } = manifest;
  const sky = await new HDRLoader().loadAsync(folder + manifest.sky.file);
  sky.mapping = THREE.EquirectangularReflectionMapping;
  const uniforms = {
    lumelReflections: { value: reflections && await loadLayer(folder, { file: reflections.file, encoding: 'linear' }) },
    lumelProbes: { value: probes && halfTexture(probeImage(probes)) },
    lumelToLevel: { get value() { return gltf.scene.matrixWorld.clone().invert(); } },
  };
  const done = new WeakSet();
  const light = (root) => root.traverse((object) => [object.material ?? []].flat().forEach((material) => {
    if (!done.has(material)) shade(material, manifest, pages, uniforms);
    done.add(material);
  }));
  light(gltf.scene);
  return {
    scene: gltf.scene,
    sky,
    light,
    gltf,
    manifest,
    groups: [...new Set(pages.flatMap((page) => [...page.groups.keys()]))],
    setGroups: (weights) => pages.forEach((page) => mixGroups(page, weights)),
    probeAt: (position, probe = new THREE.LightProbe()) => interpolateProbes(manifest.probes, position, probe),
  };
}

async function loadPage(folder, { size, layers }) {
  const page = { light: await loadLayer(folder, layers.light, size), groups: new Map() };
  for (const name of Object.keys(layers).filter((name) => name.startsWith(GROUP))) {
    const halves = (await loadLayer(folder, layers[name], size)).image.data;
    page.groups.set(name.slice(GROUP.length), Float32Array.from(halves, THREE.DataUtils.fromHalfFloat));
  }
  if (layers.sh_x) page.slopes = await Promise.all(SLOPES.map((name) => loadLayer(folder, layers[name], size)));
  if (layers.shadowmask) {
    const bitmaps = new THREE.ImageBitmapLoader().setOptions({ premultiplyAlpha: 'none', colorSpaceConversion: 'none' });
    page.mask = filtered(new THREE.Texture(await bitmaps.loadAsync(folder + layers.shadowmask.file)), false);
  }
  return page;
}

/** As half floats. */
async function loadLayer(folder, entry, size) {
  const isExr = entry.file.endsWith('.exr');
  if (isEncoded(entry)) return halfTexture({ data: await decodePage(folder, entry), width: size, height: size });
  return filtered(await new (isExr ? EXRLoader : HDRLoader)().loadAsync(folder + entry.file), isExr);
}

function halfTexture({ data, width, height }) {
  return filtered(new THREE.DataTexture(Uint16Array.from(data, toHalf), width, height, THREE.RGBAFormat, THREE.HalfFloatType), false);
}

function filtered(texture, flipY) {
  const filter = THREE.LinearFilter;
  return Object.assign(texture, { flipY, channel: 1, minFilter: filter, magFilter: filter, generateMipmaps: false, needsUpdate: true });
}

/** Diffuse light comes from the lightmap, or else from the light probes. Reflections add only specular light. */
function shade(material, manifest, pages, uniforms) {
  const { page: number, vertex_scale: vertexScale } = material.userData.lumel ?? {};
  if (vertexScale) return material.color.multiplyScalar(vertexScale);
  const page = pages[number];
  const isBumpy = Boolean(page?.slopes && material.normalMap);
  if (page) Object.assign(material, { lightMap: page.light, lightMapIntensity: Math.PI });
  const include = (name) => `#include <${name}>`;
  // With antialiasing, a pixel's centre may lie outside its face, and so outside its chart.
  const centroid = (code, name) => code.replace(include(name), THREE.ShaderChunk[name].replace('varying vec2 vLightMapUv', 'centroid $&'));
  material.customProgramCacheKey = () => shadingFunctions(manifest, number) + isBumpy;
  material.needsUpdate = true;
  material.onBeforeCompile = (shader) => {
    Object.assign(shader.uniforms, uniforms, { lumelMask: { value: page?.mask }, lumelSlopes: { value: page?.slopes } });
    shader.vertexShader = centroid(shader.vertexShader, 'uv_pars_vertex');
    shader.fragmentShader = centroid(shader.fragmentShader, 'uv_pars_fragment');
    if (!material.isMeshStandardMaterial) return;
    const shadow = 'directLight.color *= lumelShadow(lumelPlace, lumelTurn(directLight.direction), vLightMapUv);';
    shader.fragmentShader = shader.fragmentShader
      .replace('void main() {', `${shadingFunctions(manifest, number)}
        uniform mat4 lumelToLevel;
        ${isBumpy ? 'uniform sampler2D lumelSlopes[3];' : ''}
        vec3 lumelTurn(vec3 inView) { return mat3(lumelToLevel) * (inView * mat3(viewMatrix)); }
        $&`)
      .replace(include('lights_fragment_begin'), `
        vec3 lumelPlace = (lumelToLevel * vec4(cameraPosition, 1.0)).xyz - lumelTurn(vViewPosition);
        ${THREE.ShaderChunk.lights_fragment_begin.replaceAll('RE_Direct( ', page?.mask ? `${shadow} $&` : '$&')}`)
      .replace(include('lights_fragment_maps'), `$&
        vec3 lumelFacing = normalize(lumelTurn(normal));
        vec3 lumelLight = ${page ? 'lightMapTexel.rgb' : 'lumelProbeLight(lumelPlace, lumelFacing)'};
        ${page ? '' : 'irradiance += PI * lumelLight;'}
        ${isBumpy ? `vec3 lumelTilt = lumelTurn(normal - nonPerturbedNormal);
        irradiance += PI * max(texture2D(lumelSlopes[0], vLightMapUv).rgb * lumelTilt.x
          + texture2D(lumelSlopes[1], vLightMapUv).rgb * lumelTilt.y
          + texture2D(lumelSlopes[2], vLightMapUv).rgb * lumelTilt.z, -lumelLight);` : ''}
        vec3 lumelToward = normalize(lumelTurn(reflect(-geometryViewDir, normal)));
        radiance += lumelReflection(lumelPlace, lumelToward, lumelFacing, material.roughness, lumelLight);`);
  };
}

/** Groups that `weights` does not name stay at 1. */
function mixGroups(page, weights) {
  if (!page.groups.size) return;
  const pixels = page.light.image.data;
  const sum = new Float32Array(pixels.length);
  for (const [name, layer] of page.groups) {
    const weight = Object.hasOwn(weights, name) ? weights[name] : 1;
    for (let i = 0; i < sum.length; i++) sum[i] += weight * layer[i];
  }
  for (let i = 0; i < sum.length; i++) pixels[i] = toHalf(sum[i]);
  page.light.needsUpdate = true;
}

function interpolateProbes(grid, position, probe) {
  if (!grid) throw new Error('This export has no light probes');
  const place = position.toArray().map((value, axis) =>
    THREE.MathUtils.clamp((value - grid.origin[axis]) / grid.spacing, 0, grid.counts[axis] - 1));
  const corner = new THREE.SphericalHarmonics3();
  probe.sh.zero();
  for (let bits = 0; bits < 8; bits++) {
    const cell = place.map((value, axis) => Math.floor(value) + ((bits >> axis) & 1));
    const weight = cell.reduce((product, value, axis) => product * (1 - Math.abs(value - place[axis])), 1);
    const index = (cell[2] * grid.counts[1] + cell[1]) * grid.counts[0] + cell[0];
    if (weight > 0) probe.sh.addScaledSH(corner.fromArray(grid.coefficients[index]), weight);
  }
  return probe;
}
