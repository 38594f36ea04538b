// node time_page.js PAGE: for scripts/bench. Prints the milliseconds until the page is on screen, and until each click
// is.
import {withPage} from './open_page.js';

await withPage(process.argv[2], async page => {
  const times = {};
  times.open = await page.evaluate(
      () => new Promise(resolve => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))));
  const targets = {
    row: '#lines tr:nth-child(3) a',
    sample: '#next',
    tab: '#tabs a:nth-child(2)',
    box: '#flame .box:nth-last-child(3)',
    unzoom: '#unzoom'
  };
  for (const [name, selector] of Object.entries(targets)) {
    times[name] =
        await page.$eval(selector, item => new Promise(resolve => {
                                     const start = performance.now();
                                     item.click();
                                     requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
                                   }));
  }
  console.log(JSON.stringify(times));
});
