// What a reader does with a page, and can see of it.
import assert from 'node:assert/strict';

export const texts = (page, selector) => page.locator(selector).allTextContents();
export const clickRow = (page, place) => page.locator(`#lines tr:has(.where:text-is("${place}")) td`).first().click();
export const box = (page, text) => page.locator('#flame .box', {hasText: text}).first();

/** Each row of the table of lines, as its place and its figures. */
export const rows = page => page.$$eval(
    '#lines tbody tr',
    all => all.map(
        row =>
            [row.querySelector('.where').textContent,
             ...[...row.querySelectorAll('.number')].map(cell => cell.textContent)]));
export const locations = async page => (await rows(page)).map(row => row[0]);

/** All that is on show, and what the controls say. */
export const lookAt = page => page.evaluate(
    () =>
        [document.querySelector('main').innerText,
         ...[...document.querySelectorAll('select, input')].map(control => [control.value, control.checked])]);

export const isInView = (page, selector) => page.$eval(selector, item => {
  const {top, bottom} = item.getBoundingClientRect();
  return top >= -1 && bottom <= innerHeight + 1;
});

/** The point of the timeline at a fraction of its time, in a thread's row. */
export async function timelinePoint(page, fraction, row) {
  await page.locator('#timeline').scrollIntoViewIfNeeded();
  const [axis, timeline] = [await page.locator('#axis').boundingBox(), await page.locator('#timeline').boundingBox()];
  return [axis.x + fraction * axis.width, timeline.y + 20 * row + 10];
}

export async function dragOverTimeline(page, from, to) {
  await page.mouse.move(...await timelinePoint(page, from, 0));
  await page.mouse.down();
  await page.mouse.move(...await timelinePoint(page, to, 0), {steps: 3});
  await page.mouse.up();
}

/** Presses Tab until the focus is on such an element. */
export async function tabTo(page, selector) {
  for (let presses = 0; presses < 150; presses++) {
    await page.keyboard.press('Tab');
    const outline = await page.evaluate(
        wanted => document.activeElement.matches(wanted) && getComputedStyle(document.activeElement).outlineStyle,
        selector);
    if (outline) return assert.notEqual(outline, 'none');
  }
  assert.fail(`Tab never reaches ${selector}`);
}

/** The text whose contrast, as WCAG reckons it, is below 4.5 to 1. */
const faintTexts = page => page.evaluate(() => {
  const luminance = colour => {
    const [red, green, blue] = colour.match(/[\d.]+/g)
                                   .map(part => part / 255)
                                   .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const ground = item => {
    const colour = item ? getComputedStyle(item).backgroundColor : 'rgb(255, 255, 255)';
    return colour === 'rgba(0, 0, 0, 0)' ? ground(item.parentElement) : colour;
  };
  const hasText = item =>
      item.offsetParent && [...item.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const isFaint = item =>
      Math.abs(Math.log(luminance(getComputedStyle(item).color) / luminance(ground(item)))) < Math.log(4.5);
  return [...document.querySelectorAll('body *')].filter(hasText).filter(isFaint).map(item => item.textContent);
});

/** In both themes, and at the widths of a phone and of 200% zoom. */
export async function checkReadable(page) {
  const grounds = new Set();
  for (const width of [400, 640, 1280]) {
    await page.setViewportSize({width, height: 900});
    await page.click('#theme');
    grounds.add(await page.$eval('body', body => getComputedStyle(body).backgroundColor));
    assert.deepEqual(await faintTexts(page), []);
    assert(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        `it scrolls sideways at ${width} px`);
    assert((await page.locator('#headline').boundingBox()).width > 250);
    assert.deepEqual(
        await page.$$eval(
            'td', cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).map(cell => cell.textContent)),
        []);
  }
  assert.equal(grounds.size, 2);
}
