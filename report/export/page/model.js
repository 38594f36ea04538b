// The data that page_data.cpp wrote, what the reader has picked, and the searches over both.
// The build joins the scripts of this folder into one module, in the order that report/CMakeLists.txt gives.

const data = JSON.parse(document.getElementById('data').textContent);
const {frames, stacks, samples, pauses} = data;

const view = {
  group: data.groups[0],
  grain: 'line',
  allFrames: false,
  selected: null,  // A frame, which stands for its line or function.
};

const weightBefore = new Float64Array(pauses.weight.length + 1);
pauses.weight.forEach((weight, i) => weightBefore[i + 1] = weightBefore[i] + weight);

// A stay is one thread found the same in the pauses [first, end).
for (const thread of data.groups.flatMap(group => group.threads)) {
  const numbers = thread.stays;
  thread.stays = [];
  for (let i = 0; i < numbers.length; i += 3) {
    const first = numbers[i + 1], end = first + numbers[i + 2];
    thread.stays.push(
        {thread, sample: samples[numbers[i]], first, end, weight: weightBefore[end] - weightBefore[first]});
  }
}
for (const group of data.groups) {
  group.stays = group.threads.filter(thread => !thread.parked).flatMap(thread => thread.stays);
  group.parkedStays = group.threads.filter(thread => thread.parked).flatMap(thread => thread.stays);
  for (const row of [...group.rows.line, ...group.rows.function]) row.frame = frames[row.frame];
}
for (const file of data.files) file.lines = new Map(file.lines);

const keyOf = frame => frame.key[view.grain];
const isSelected = frame => view.selected !== null && keyOf(frame) === keyOf(view.selected);
const sourceOf = frame => (data.files[frame.file]?.lines.get(frame.line) ?? '').trim();
const locationOf = frame => view.grain === 'line' ? frame.location : frame.location.replace(/:\d+$/, '');
const labelOf = frame => view.grain === 'line' && frame.line ? `${frame.name} ${frame.location}` : frame.name;

// A group with no code of the user's has nothing else to show.
const showsLibraries = () => view.allFrames || view.group.rows.line.every(row => row.frame.library);

/** A test for the samples that contain the selected line or function. Callers come first, so one pass does it. */
function selectionTest() {
  const wanted = frames.map(isSelected);
  const holds = new Uint8Array(stacks.frame.length);
  for (let i = 0; i < holds.length; i++) {
    holds[i] = wanted[stacks.frame[i]] || (stacks.caller[i] >= 0 && holds[stacks.caller[i]]);
  }
  return sample => holds[sample.stack] === 1;
}

/** Innermost first. */
function framesOf(sample) {
  const result = [];
  for (let stack = sample.stack; stack >= 0; stack = stacks.caller[stack]) result.push(frames[stacks.frame[stack]]);
  return result;
}

/** The first index below `count` for which `isPast` holds, or `count`. */
function bisect(count, isPast) {
  let low = 0;
  while (low < count) {
    const middle = (low + count) >>> 1;
    if (isPast(middle))
      count = middle;
    else
      low = middle + 1;
  }
  return low;
}
