// node validate.js FILE.glb: prints the Khronos validator's report.
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import validator from 'gltf-validator';

const file = process.argv[2];
const report = await validator.validateBytes(await readFile(file), {
  externalResourceFunction: (uri) => readFile(path.join(path.dirname(file), decodeURIComponent(uri))),
});
console.log(JSON.stringify(report.issues));
