// Loads a Lumel export into three.js. Add no ambient or environment light to baked surfaces: the bake has it.
import * as THREE from 'three';
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';
import { EXRLoader } from 'three/addons/loaders/EXRLoader.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { HDRLoader } from 'three/addons/loaders/HDRLoader.js';
import { decodePage, isEncoded } from './lumel-pages.js';

const GROUP = 'group ';
const SLOPES = ['sh_x', 'sh_y', 'sh_z'];

const toHalf = (value) => THREE.DataUtils.toHalfFloat(Math.min(value, 65504));

/** Returns { scene, gltf, manifest, groups, setGroups(weights), probeAt(position, lightProbe) }. */
export async function loadLumel(folder = './') {
  const manifest = await (await fetch(folder + 'lightmaps.json')).json();
  if (manifest.version !== 1) throw new Error(`This loader cannot read version ${manifest.version} of lightmaps.json`);
  const [gltf, ...pages] = await Promise.all([
    new GLTFLoader().setMeshoptDecoder(MeshoptDecoder).loadAsync(folder + manifest.model),
    ...manifest.pages.map((page) => loadPage(folder, page)),
  ]);
  const materials = new Set();
  gltf.scene.traverse((object) => object.material?.userData.lumel && materials.add(object.material));
  for (const material of materials) {
    const { page, vertex_scale: vertexScale } = material.userData.lumel;
    if (vertexScale) material.color.multiplyScalar(vertexScale);
    else applyPage(material, pages[page]);
  }
  return {
    scene: gltf.scene,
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
  return page;
}

/** As half floats. */
async function loadLayer(folder, entry, size) {
  const isExr = entry.file.endsWith('.exr');
  const texture = isEncoded(entry)
    ? new THREE.DataTexture(Uint16Array.from(await decodePage(folder, entry), toHalf), size, size, THREE.RGBAFormat, THREE.HalfFloatType)
    : await new (isExr ? EXRLoader : HDRLoader)().loadAsync(folder + entry.file);
  const filter = THREE.LinearFilter;
  return Object.assign(texture, { flipY: isExr, channel: 1, minFilter: filter, magFilter: filter, needsUpdate: true });
}

function applyPage(material, page) {
  material.lightMap = page.light;
  material.lightMapIntensity = Math.PI;
  if (!page.slopes || !material.normalMap) return;
  material.customProgramCacheKey = () => 'lumel-directional';
  material.onBeforeCompile = (shader) => {
    shader.uniforms.lumelSlopes = { value: page.slopes };
    shader.fragmentShader = `uniform sampler2D lumelSlopes[3];\n${shader.fragmentShader}`.replace(
      '#include <lights_fragment_maps>',
      `#include <lights_fragment_maps>
      vec3 lumelTilt = (vec4(normal - nonPerturbedNormal, 0.0) * viewMatrix).xyz;
      vec3 lumelChange = texture2D(lumelSlopes[0], vLightMapUv).rgb * lumelTilt.x
        + texture2D(lumelSlopes[1], vLightMapUv).rgb * lumelTilt.y
        + texture2D(lumelSlopes[2], vLightMapUv).rgb * lumelTilt.z;
      irradiance += max(lumelChange * lightMapIntensity, -lightMapIrradiance);`,
    );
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
