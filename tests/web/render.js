// node render.js CHROMIUM URL WIDTH HEIGHT OUT.png SCRIPT: opens an export's page, runs the script, saves the canvas,
// and prints what the script returned.
import { writeFile } from 'node:fs/promises';
import { chromium } from 'playwright-core';

const [executablePath, url, width, height, output, script] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ['--enable-unsafe-swiftshader', '--use-angle=swiftshader'] });
try {
  const page = await browser.newPage({ viewport: { width: Number(width), height: Number(height) } });
  page.on('pageerror', (error) => console.error(error));
  page.on('console', (message) => message.type() === 'error' && console.error(message.text()));
  await page.goto(url);
  await page.waitForFunction('window.lumel');
  const value = await page.evaluate(`(async () => { ${script} })()`);
  const picture = await page.evaluate('lumel.draw(), document.querySelector("canvas").toDataURL()');
  await writeFile(output, Buffer.from(picture.split(',')[1], 'base64'));
  console.log(JSON.stringify(value ?? null));
} finally {
  await browser.close();
}
