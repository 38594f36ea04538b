import assert from 'node:assert/strict';
import {existsSync} from 'node:fs';
import {delimiter, join} from 'node:path';
import {pathToFileURL} from 'node:url';
import {chromium} from 'playwright-core';

/** Opens a file in the chromium on PATH and runs `use(page)`. Fails if the page has an error or asks for anything. */
export async function withPage(path, use) {
  const executablePath = process.env.PATH.split(delimiter).map(folder => join(folder, 'chromium')).find(existsSync);
  assert(executablePath, 'chromium is not on PATH');
  const browser = await chromium.launch({executablePath, args: ['--disable-gpu', '--disable-quic']});
  try {
    const page = await browser.newPage({viewport: {width: 1400, height: 1000}, colorScheme: 'light'});
    const url = pathToFileURL(path).href;
    const problems = [];
    page.on('pageerror', error => problems.push(error.stack));
    page.on('console', message => message.type() === 'error' && problems.push(message.text()));
    page.on('request', request => request.url() !== url && problems.push(`requested ${request.url()}`));
    await page.goto(url);
    assert.deepEqual(problems, []);
    await use(page);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}
