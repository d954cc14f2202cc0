// Loads a Lumel export into a Babylon.js scene. It needs the global BABYLON, with its glTF loader, and WebGL 2.
// Add no ambient or environment light to baked surfaces: the bake has it.
import { decodePage, fetchFile, isEncoded } from './lumel-pages.js';
import { probeImage, samplerNames, shadingFunctions } from './lumel-shading.js';

const { Constants, MaterialPluginBase, RawTexture, ShaderMaterial, Texture } = BABYLON;

/** Returns { manifest, meshes, sky, animationGroups, light(mesh) }. */
export async function loadLumel(scene, folder = './') {
  const manifest = await (await fetchFile(folder + 'lightmaps.json')).json();
  if (manifest.version !== 1) throw new Error(`This loader cannot read version ${manifest.version} of lightmaps.json`);
  const { meshes, animationGroups } = await BABYLON.ImportMeshAsync(folder + manifest.model, scene);

  const clamped = (texture) => Object.assign(texture, {
    wrapU: Texture.CLAMP_ADDRESSMODE, wrapV: Texture.CLAMP_ADDRESSMODE, anisotropicFilteringLevel: 1,
  });
  const fromFile = (file) => new Promise((resolve, reject) => {
    const texture = new Texture(folder + file, scene, { noMipmap: true, invertY: false, onLoad: () => resolve(clamped(texture)), onError: reject });
  });
  const fromFloats = ({ data, width, height }) => clamped(RawTexture.CreateRGBATexture(
    Uint16Array.from(data, BABYLON.ToHalfFloat), width, height, scene, false, false, Texture.BILINEAR_SAMPLINGMODE, Constants.TEXTURETYPE_HALF_FLOAT));
  // Babylon.js's own texture loader leaves some sizes of .hdr black.
  async function fromRadiance(file) {
    const bytes = new Uint8Array(await (await fetchFile(folder + file)).arrayBuffer());
    const header = BABYLON.HDRTools.RGBE_ReadHeader(bytes);
    const colors = BABYLON.HDRTools.RGBE_ReadPixels(bytes, header);
    const data = Float32Array.from({ length: colors.length / 3 * 4 }, (_, index) => (index % 4 === 3 ? 1 : Math.min(colors[index - (index >> 2)], 65504)));
    return fromFloats({ ...header, data });
  }
  const pages = await Promise.all(manifest.pages.map(async ({ size, layers: { light, shadowmask } }) => ({
    // Babylon.js would fetch its EXR decoder from another site, so an EXR's page is read from the .hdr.
    lumelPage: isEncoded(light) ? fromFloats({ data: await decodePage(folder, light), width: size, height: size }) : await fromRadiance(light.hdr),
    lumelMask: shadowmask && await fromFile(shadowmask.file),
  })));
  const shared = {
    lumelReflections: manifest.reflections && await fromRadiance(manifest.reflections.file),
    lumelProbes: manifest.probes && fromFloats(probeImage(manifest.probes)),
  };

  const done = new WeakSet();
  function light({ material }) {
    if (!(material instanceof BABYLON.PBRMaterial) || done.has(material)) return;
    done.add(material);
    const { page, vertex_scale: vertexScale } = material.metadata?.gltf?.extras?.lumel ?? {};
    if (vertexScale) material.albedoColor.scaleInPlace(vertexScale);
    else new Shading(material, meshes[0], shadingFunctions(manifest, page), { ...shared, ...pages[page] }, page);
  }
  meshes.forEach(light);
  return { manifest, meshes, sky: skyBox(scene, meshes[0], await fromRadiance(manifest.sky.file)), animationGroups, light };
}

const toLevel = (root) => BABYLON.Matrix.Invert(root.getWorldMatrix());

/** Diffuse light comes from the lightmap, or else from the light probes. Reflections add only specular light. */
class Shading extends MaterialPluginBase {
  constructor(material, root, functions, textures, page) {
    super(material, 'Lumel', 200, { LUMEL_PAGE: 0 }, false);
    Object.assign(this, { root, functions, textures, page });
    this._pluginManager._addPlugin(this);
    this._enable(true);
  }

  getClassName() { return 'LumelShading'; }

  prepareDefines(defines) { defines.LUMEL_PAGE = (this.page ?? -1) + 1; }

  getAttributes(attributes) { if (this.page !== undefined && !attributes.includes('uv2')) attributes.push('uv2'); }

  getSamplers(samplers) { samplers.push('lumelPage', ...samplerNames); }

  getUniforms() { return { ubo: [{ name: 'lumelToLevel', size: 16, type: 'mat4' }], fragment: 'uniform mat4 lumelToLevel;' }; }

  bindForSubMesh(buffer) {
    buffer.updateMatrix('lumelToLevel', toLevel(this.root));
    for (const [name, texture] of Object.entries(this.textures)) if (texture) buffer.setTexture(name, texture);
  }

  getCustomCode(stage) {
    const hasPage = this.page !== undefined;
    if (stage === 'vertex') {
      // With antialiasing, a pixel's centre may lie outside its face, and so outside its chart.
      return {
        CUSTOM_VERTEX_DEFINITIONS: hasPage ? '#ifndef UV2\nattribute vec2 uv2;\n#endif\ncentroid out vec2 lumelUv;' : '',
        CUSTOM_VERTEX_MAIN_END: hasPage ? 'lumelUv = uv2;' : '',
      };
    }
    return {
      CUSTOM_FRAGMENT_DEFINITIONS: `${hasPage ? 'centroid in vec2 lumelUv;' : 'const vec2 lumelUv = vec2(0.0);'}
        uniform highp sampler2D lumelPage;
        ${this.functions}`,
      CUSTOM_FRAGMENT_BEFORE_LIGHTS: `
        vec3 lumelPlace = (lumelToLevel * vec4(vPositionW, 1.0)).xyz;
        vec3 lumelFacing = normalize(mat3(lumelToLevel) * normalW);
        vec3 lumelLight = ${hasPage ? 'texture(lumelPage, lumelUv).rgb' : 'lumelProbeLight(lumelPlace, lumelFacing)'};`,
      '!shadow=1\\.;': 'shadow = lumelShadow(lumelPlace, normalize(mat3(lumelToLevel) * preInfo.L), lumelUv);',
      CUSTOM_FRAGMENT_BEFORE_FINALCOLORCOMPOSITION: `
        #ifdef UNLIT
          ${hasPage ? 'finalDiffuse *= lumelLight;' : ''}
        #else
          vec3 lumelShine = colorSpecularEnvironmentReflectance, lumelColor = surfaceAlbedo;
          #if defined(ENVIRONMENTBRDF) && defined(MS_BRDF_ENERGY_CONSERVATION)
            lumelShine *= coloredEnergyConservationFactor;
          #endif
          #if defined(SS_REFRACTION) && !defined(LEGACY_SPECULAR_ENERGY_CONSERVATION)
            lumelColor *= subSurfaceOut.refractionOpacity;
          #endif
          vec3 lumelToward = normalize(mat3(lumelToLevel) * reflect(-viewDirectionW, normalW));
          finalDiffuse += lumelLight * lumelColor * max(1.0 - vec3(baseSpecularEnvironmentReflectance), 0.0)
            + lumelShine * lumelReflection(lumelPlace, lumelToward, lumelFacing, roughness, lumelLight);
        #endif`,
    };
  }
}

function skyBox(scene, root, picture) {
  const box = Object.assign(BABYLON.MeshBuilder.CreateBox('Sky', { size: 2 }, scene), { alwaysSelectAsActiveMesh: true, isPickable: false });
  box.material = new ShaderMaterial('Sky', scene, {
    vertexSource: `attribute vec3 position; uniform mat4 view, projection, toLevel; varying vec3 toward;
      void main() {
        toward = mat3(toLevel) * position;
        gl_Position = (projection * vec4(mat3(view) * position, 1.0)).xyww * vec4(1.0, 1.0, 0.999999, 1.0);
      }`,
    fragmentSource: `uniform highp sampler2D picture; uniform float gamma; varying vec3 toward;
      void main() {
        vec2 uv = vec2(atan(toward.z, toward.x) / 6.283185 + 0.5, acos(normalize(toward).y) / 3.141593);
        gl_FragColor = vec4(pow(textureLod(picture, uv, 0.0).rgb, vec3(gamma)), 1.0);
      }`,
  }, { attributes: ['position'], uniforms: ['view', 'projection', 'toLevel', 'gamma'], samplers: ['picture'] });
  box.material.backFaceCulling = false;
  box.material.setTexture('picture', picture);
  box.material.onBindObservable.add(() => box.material.getEffect()
    .setMatrix('toLevel', toLevel(root))
    .setFloat('gamma', scene.imageProcessingConfiguration.applyByPostProcess ? 1 : 1 / 2.2));
  return box;
}
