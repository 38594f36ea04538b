// node check_page.js CHECK PAGE REPORT: uses PAGE as a reader would. REPORT is `report --json` of the same recording.
// tests/report/export_test.cpp makes the recordings and runs this.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';

import {withPage} from './open_page.js';

const [check, path, reportPath, expectedText] = process.argv.slice(2);
const report = JSON.parse(readFileSync(reportPath, 'utf8'));

const texts = (page, selector) => page.locator(selector).allTextContents();
const rows = page =>
    page.$$eval('#lines tbody tr', all => all.map(row => [...row.cells].map(cell => cell.textContent)));
const locations = async page => (await rows(page)).map(row => row.at(-2));
const clickRow = (page, text) => page.locator('#lines tbody tr', {hasText: text}).first().click();

/** Points at a fraction of a plot's width, and returns its tooltip. */
async function pointAt(page, plot, across, y, action = 'hover') {
  const canvas = page.locator(`#${plot} canvas`);
  await canvas[action]({position: {x: (await canvas.boundingBox()).width * across, y}});
  return page.textContent('#tip');
}

const pixelAt = (page, plot, across, y) => page.$eval(
    `#${plot} canvas`,
    (canvas, [part, top]) => canvas.getContext('2d').getImageData(canvas.width * part, top, 1, 1).data.join(),
    [across, y]);

async function checkNumbersAgainstReport(page) {
  const data = JSON.parse(await page.textContent('#data'));
  const numbers = ({fraction, low, high}) => [fraction, low, high].map(value => value.toFixed(4));
  assert.deepEqual(
      data.groups.map(group => group.rows.line.map(row => [data.frames[row.frame].line, ...numbers(row)])),
      report.groups.map(group => group.lines.map(row => [row.line ?? 0, ...numbers(row)])));
}

async function checkTable(page) {
  assert.deepEqual(
      (await rows(page)).find(row => row.includes('shop.cpp:20')),
      ['60%', '', '47-72%', '60%', '0%', 'solve', 'shop.cpp:20', 'solve(n - 1);']);
  assert(!(await locations(page)).includes('vector:900'));
  await page.check('#all-frames');
  assert((await locations(page)).includes('vector:900'));
  await page.uncheck('#all-frames');

  const inOrder = [10, 11, 20, 21, 40, 41, 42].map(line => `shop.cpp:${line}`);
  await page.click('th:has-text("Location") button');
  assert.deepEqual(await locations(page), inOrder);
  await page.click('th:has-text("Location") button');
  assert.deepEqual(await locations(page), inOrder.reverse());
  await page.fill('#search', 'SLEEP');
  assert.deepEqual(await locations(page), ['shop.cpp:42']);
  await page.fill('#search', '');
}

async function checkSamples(page) {
  assert.match(await page.textContent('#selection'), /^60 samples/);
  await clickRow(page, 'shop.cpp:40');
  assert.equal(await page.textContent('#selection'), '20 samples with even shop.cpp:40');
  assert.deepEqual(
      await texts(page, '.sample:first-child .where'), [42, 40, 41, 40, 11].map(line => `shop.cpp:${line}`));
  assert.deepEqual(await texts(page, '#source .selected span'), ['30%', '40']);
  await page.click('#next');
  assert.equal(await page.textContent('.sample h3'), '#4 at 0.195 s, shop (100)');
  await page.click('#source .line:has-text("solve(n - 1)")');
  assert.match(await page.textContent('.sample .selected'), /solve shop.cpp:20 2 times/);
  await page.click('#clear');
  assert.match(await page.textContent('#selection'), /^60 samples/);
}

async function checkPlots(page) {
  assert.match(await pointAt(page, 'flame', 0.3, 30), /^60% +main shop.cpp:10/);
  assert.match(await pointAt(page, 'flame', 0.8, 30), /^30% +main shop.cpp:11/);
  await pointAt(page, 'flame', 0.8, 30, 'click');
  assert.match(await pointAt(page, 'flame', 0.3, 50), /^30% +even shop.cpp:40/);
  await page.click('#unzoom');
  assert.match(await pointAt(page, 'flame', 0.3, 50), /^60% +solve shop.cpp:20/);

  assert.deepEqual(await texts(page, '#legend span'), ['running', 'waiting', 'selected']);
  const trackOf = {};
  for (const y of [26, 46, 66]) trackOf[(await pointAt(page, 'timeline', 0.5, y)).match(/ s +(\w+)/)[1]] = y;
  assert.equal(trackOf.shop, 26);
  const isWarm = async y => {
    const [red, , blue] = (await pixelAt(page, 'timeline', 0.5, y)).split(',').map(Number);
    return red > blue;
  };
  assert.deepEqual([await isWarm(trackOf.worker), await isWarm(trackOf.idle)], [true, false]);
  await pointAt(page, 'timeline', 0.5, trackOf.idle, 'click');
  assert.equal(await page.textContent('#selection'), '60 samples of thread idle (102)');
  assert.match(await page.textContent('.sample'), /park shop.cpp:60/);
}

async function checkThemes(page) {
  const look = async () =>
      [await page.$eval('body', body => getComputedStyle(body).backgroundColor), await pixelAt(page, 'flame', 0.9, 10)];
  const light = await look();
  await page.emulateMedia({colorScheme: 'dark'});
  await page.waitForSelector('[data-theme=dark]');
  (await look()).forEach((colour, i) => assert.notEqual(colour, light[i]));
  await page.click('#theme');
  assert.deepEqual(await look(), light);
}

const checks = {
  async shop(page) {
    await checkNumbersAgainstReport(page);
    assert.match(await page.textContent('#details'), /Waiting: .* 1\.00 .* at park shop.cpp:60/s);
    await page.selectOption('#group', {label: 'serve: 1 thread'});
    assert.deepEqual(await locations(page), ['shop.cpp:50']);
    await page.selectOption('#group', {label: 'park: 1 parked'});
    assert.match(await page.textContent('#table-notes'), /never ran/);
    await page.selectOption('#group', {label: 'main: 1 thread'});
    for (const part of [checkTable, checkSamples, checkPlots, checkThemes]) await part(page);
    await page.selectOption('#grain', 'function');
    assert.equal((await rows(page)).find(row => row.includes('main'))[0], '90%');
  },

  async nasty(page) {
    for (const part
             of ['#headline', '#caveats', '#lines', '#file', '#source', '.sample h3', '.sample .dot', '.frame']) {
      assert((await page.textContent(part)).includes(expectedText), `${part}: ${await page.textContent(part)}`);
    }
    assert((await page.textContent('.frame')).includes(`name = ${expectedText}`));
    assert((await pointAt(page, 'flame', 0.5, 50)).includes(expectedText));
    assert.equal(await page.locator('img').count(), 0);
    assert.equal(await page.locator('script').count(), 2);
    assert.match(await page.getAttribute('meta[http-equiv=Content-Security-Policy]', 'content'), /^default-src 'none'/);
  },

  async deadlock(page) {
    await checkNumbersAgainstReport(page);
    assert.equal(await page.textContent('#verdict'), report.verdict);
    const details = await page.textContent('#details');
    assert.match(details, /^DEADLOCK/);
    for (const tid of report.deadlocks[0]) assert.match(details, new RegExp(`${tid} waits for mutex`));
    assert.match(await page.textContent('#legend'), /waiting for a lock/);
    assert(await page.locator('#source .line:not(.pick)').count() > 0, 'the source has no lines of context');
  },

  async empty(page) {
    assert.match(await page.textContent('#headline'), /^No samples/);
    assert(await page.isHidden('main'));
  },

  // The page is quick because it makes elements only for what is in sight, so that is what is checked.
  async large(page) {
    assert.match(await page.textContent('#selection'), /^100,000 samples/);
    await clickRow(page, 'pong');
    assert.match(await page.textContent('#selection'), /^25,000 samples/);
    await page.click('.fold:has-text("9,940 more frames")');
    assert.match(await page.textContent('.sample .fold'), /9,880 more frames/);
    assert(await page.locator('*').count() < 15_000);
    await page.$eval('#flame', box => new Promise(resolve => {
                                 box.addEventListener('scroll', resolve);
                                 box.scrollTop = box.scrollHeight;
                               }));
    assert.match(await pointAt(page, 'flame', 0.9, 390), /^25% +pong/);
  },
};

await withPage(path, checks[check]);
