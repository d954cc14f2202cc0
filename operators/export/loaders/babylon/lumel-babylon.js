// Loads a Lumel export into a Babylon.js scene. It needs the global BABYLON, with its glTF loader.

/** Returns { manifest, meshes }. Baked surfaces become unlit: their colour is texture times light. */
export async function loadLumel(scene, folder = './') {
  const manifest = await (await fetch(folder + 'lightmaps.json')).json();
  if (manifest.version !== 1) throw new Error(`This loader cannot read version ${manifest.version} of lightmaps.json`);
  const { meshes } = await BABYLON.ImportMeshAsync(folder + manifest.model, scene);
  const pages = manifest.pages.map(({ layers }) => {
    const texture = new BABYLON.Texture(folder + layers.light.hdr, scene, { noMipmap: true, invertY: false });
    texture.coordinatesIndex = 1;
    texture.gammaSpace = false;
    texture.wrapU = texture.wrapV = BABYLON.Texture.CLAMP_ADDRESSMODE;
    return texture;
  });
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
