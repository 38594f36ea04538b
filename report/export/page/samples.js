// The browser of raw samples: a few at a time, in time order.

const SAMPLES_AT_ONCE = 3, FRAMES_AT_ONCE = 60;
const browser = {
  stays: [],
  before: [],
  count: 0,
  position: 0
};

/** Lists the samples of `stays`, starting at `pause`. They are only counted: a long stay stands for very many. */
function browse(stays, description, pause = 0) {
  const change = new Int32Array(pauses.us.length + 1);
  for (const stay of stays) {
    change[stay.first]++;
    change[stay.end]--;
  }
  const before = new Float64Array(change.length);
  for (let i = 0, present = 0; i < pauses.us.length; i++) before[i + 1] = before[i] + (present += change[i]);
  Object.assign(browser, {stays, before, count: before.at(-1)});
  fill(byId('selection'), [element('b', {}, countOf(browser.count, 'sample')), ` ${description}`]);
  byId('clear').disabled = stays === staysToBrowse();
  byId('position').max = Math.max(0, browser.count - 1);
  showSamples(before[pause]);
}

const staysToBrowse = () => view.group.stays.length ? view.group.stays : view.group.parkedStays;

function frameItem(frame, repeats, argumentTexts) {
  const remarks =
      [frame.inlined && 'inlined', frame.guessed && 'guessed', repeats > 1 && `${numberText(repeats)} times`];
  const item = element(
      'div', {
        className: `frame code${frame.library ? ' library' : ''}`,
        title: `${frame.fullName ?? frame.name}\n${frame.location}\n${sourceOf(frame)}`.trim()
      },
      element(
          'div', {}, element('b', {}, frame.name), ' ', element('span', {className: 'where'}, frame.location), ' ',
          element('span', {className: 'faint'}, remarks.filter(Boolean).join(', '))));
  for (const text of [frame.library ? '' : sourceOf(frame), ...argumentTexts]) {
    if (text) item.append(element('div', {}, text));
  }
  return pickable(item, frame);
}

/** Items for stack[from] up to stack[to]. What is left out becomes a button that puts it in. */
function stackItems(sample, stack, from, to, foldLibraries) {
  const fold = (text, start, end, foldAgain) => {
    const onclick = () => item.replaceWith(...stackItems(sample, stack, start, end, foldAgain));
    const item = element('div', {}, element('button', {className: 'fold', onclick}, text));
    return item;
  };
  const argumentsAt = depth =>
      (sample.arguments ?? []).filter(argument => argument.depth === depth).map(({text}) => text);
  const isFolded = depth => foldLibraries && stack[depth].library && !isSelected(stack[depth]);
  const items = [];
  for (let depth = from, end; depth < to; depth = end) {
    if (items.length >= FRAMES_AT_ONCE)
      return [...items, fold(countOf(to - depth, 'more frame'), depth, to, foldLibraries)];
    end = depth + 1;
    if (isFolded(depth)) {
      while (end < to && isFolded(end)) end++;
      // The call that entered the library says what it was asked to do.
      const entry = end < stack.length ? end - 1 : end;
      if (entry > depth) items.push(fold(countOf(entry - depth, 'library frame'), depth, entry, false));
      if (entry < end) items.push(frameItem(stack[entry], 1, argumentsAt(entry)));
    } else {
      while (!view.allFrames && end < to && stack[end] === stack[depth]) end++;
      items.push(frameItem(stack[depth], end - depth, argumentsAt(depth)));
    }
  }
  return items;
}

function sampleCard(position) {
  const pause = bisect(pauses.us.length, i => browser.before[i + 1] > position);
  const present = browser.stays.filter(stay => stay.first <= pause && pause < stay.end);
  const {thread, sample} = present[position - browser.before[pause]];
  const stack = framesOf(sample);
  return element(
      'div', {className: 'sample'},
      element('h3', {}, `#${numberText(position + 1)} at ${timeText(timeOf(pause))}, ${thread.name}`),
      element('div', {className: `dot ${sample.state}`}, data.activities[sample.activity]),
      ...stackItems(sample, stack, 0, stack.length, !view.allFrames && stack.some(frame => !frame.library)),
      element('div', {className: 'faint'}, sample.end ?? ''));
}

function showSamples(position) {
  browser.position = Math.max(0, Math.min(position, browser.count - 1));
  const shown = Math.min(SAMPLES_AT_ONCE, browser.count - browser.position);
  fill(byId('samples'), Array.from({length: shown}, (_, i) => sampleCard(browser.position + i)));
  byId('samples').scrollTop = 0;
  byId('position').value = browser.position;
  byId('previous').disabled = browser.position === 0;
  byId('next').disabled = browser.position + shown >= browser.count;
}
