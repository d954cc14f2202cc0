// Loads a Lumel export into a Babylon.js scene. It needs the global BABYLON, with its glTF loader.
import { decodePage, isEncoded } from './lumel-pages.js';

/** Returns { manifest, meshes }. Baked surfaces become unlit: their colour is texture times light. */
export async function loadLumel(scene, folder = './') {
  const manifest = await (await fetch(folder + 'lightmaps.json')).json();
  if (manifest.version !== 1) throw new Error(`This loader cannot read version ${manifest.version} of lightmaps.json`);
  const { meshes } = await BABYLON.ImportMeshAsync(folder + manifest.model, scene);
  const pages = await Promise.all(manifest.pages.map(async ({ size, layers: { light } }) => {
    const { Constants, RawTexture, Texture } = BABYLON;
    const halves = isEncoded(light) && Uint16Array.from(await decodePage(folder, light), BABYLON.ToHalfFloat);
    // Babylon.js would fetch its EXR decoder from another site, so an EXR's page is read from the .hdr.
    const texture = halves
      ? RawTexture.CreateRGBATexture(halves, size, size, scene, false, false, Texture.BILINEAR_SAMPLINGMODE, Constants.TEXTURETYPE_HALF_FLOAT)
      : new Texture(folder + light.hdr, scene, { noMipmap: true, invertY: false });
    texture.coordinatesIndex = 1;
    texture.gammaSpace = false;
    texture.wrapU = texture.wrapV = Texture.CLAMP_ADDRESSMODE;
    return texture;
  }));
  for (const material of new Set(meshes.map((mesh) => mesh.material))) {
    const lumel = material?.metadata?.gltf?.extras?.lumel;
    if (lumel?.vertex_scale) {
      material.albedoColor.scaleInPlace(lumel.vertex_scale);
    } else if (lumel) {
      material.lightmapTexture = pages[lumel.page];
      material.useLightmapAsShadowmap = material.unlit = true;
    }
  }
  return { manifest, meshes };
}
