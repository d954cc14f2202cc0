// Fetches the files of a Lumel export and decodes its 8-bit pages, for the loaders of three.js and Babylon.js.

const fromSrgb = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);

export async function fetchFile(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} could not be loaded (HTTP ${response.status})`);
  return response;
}

export const isEncoded = (entry) => entry.encoding !== 'linear';

/** Linear RGBA floats, top row first, from a layer's entry in the manifest. */
export async function decodePage(folder, entry) {
  const bytes = await readBytes(folder + entry.file);
  const table = (decode) => Float32Array.from({ length: 256 }, (_, level) => decode(level));
  const color = table((level) => entry.scale * (entry.encoding === 'log' ? Math.expm1(level * entry.step) : fromSrgb(level / 255)));
  const multiplier = table((level) => (entry.encoding === 'rgbm' ? (level / 255) ** 2.2 : 1));
  return Float32Array.from(bytes, (level, index) => (index % 4 === 3 ? 1 : color[level] * multiplier[bytes[index | 3]]));
}

// Through WebGL, since a 2D canvas would multiply the colours by the alpha.
async function readBytes(url) {
  const blob = await (await fetchFile(url)).blob();
  const bitmap = await createImageBitmap(blob, { premultiplyAlpha: 'none', colorSpaceConversion: 'none' });
  const gl = new OffscreenCanvas(1, 1).getContext('webgl2');
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  const bytes = new Uint8Array(bitmap.width * bitmap.height * 4);
  gl.readPixels(0, 0, bitmap.width, bitmap.height, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
  gl.getExtension('WEBGL_lose_context').loseContext();
  return bytes;
}
