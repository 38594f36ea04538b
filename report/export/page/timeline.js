// One row for each thread, coloured by its state. The threads of the picked group come first.

const STATES = {
  running: 'running',
  lock: 'waiting for a lock',
  uninterruptible: 'uninterruptible',
  sleeping: 'waiting',
  stopped: 'stopped'
};
const TRACK = 20, AXIS = 20, NAMES = 200;
const timeline = {
  tracks: [],
  holds: null,
  plot: new Plot('timeline', paintTimeline, findInTimeline)
};

// A pause is drawn until the next. The last gets the mean gap.
const startTime = pauses.us[0] ?? 0;
const lastTime = pauses.us.at(-1) ?? 0;
const endTime = lastTime + Math.max(1, (lastTime - startTime) / Math.max(1, pauses.us.length - 1));
const timeOf = pause => pauses.us[pause] ?? endTime;

function buildTimeline() {
  const groups = [view.group, ...data.groups.filter(group => group !== view.group)];
  timeline.tracks = groups.flatMap(group => group.threads.map(thread => ({group, thread})));
  const seen = new Set(samples.map(sample => sample.state));
  const entries = Object.entries(STATES).filter(([state]) => seen.has(state));
  fill(byId('legend'), [
    ...entries, ['chosen', 'selected']
  ].map(([state, words]) => element('span', {className: `dot ${state}`}, words)));
  timeline.plot.setHeight(AXIS + timeline.tracks.length * TRACK);
}

/** For each state, how much of each pixel column the stays spent in it. */
function coverage(stays, width) {
  const result = {};
  const scale = width / (endTime - startTime);
  for (const stay of stays) {
    const from = (timeOf(stay.first) - startTime) * scale, to = (timeOf(stay.end) - startTime) * scale;
    for (const name of timeline.holds?.(stay.sample) ? [stay.sample.state, 'selected'] : [stay.sample.state]) {
      const parts = result[name] ??= new Float32Array(width);
      for (let x = Math.max(0, Math.floor(from)); x < Math.min(to, width); x++)
        parts[x] += Math.min(to, x + 1) - Math.max(from, x);
    }
  }
  return result;
}

// Where a pixel holds several pauses, their states share its height.
function paintTrack(context, thread, y, width, colours) {
  const parts = coverage(thread.stays, width);
  const filled = new Float32Array(width);
  const height = TRACK - 7;
  for (const state of Object.keys(STATES)) {
    context.fillStyle = colours[state];
    parts[state]?.forEach((part, x) => {
      filled[x] += part;
      if (part > 0) context.fillRect(NAMES + x, y + height * (1 - filled[x]), 1, height * part);
    });
  }
  context.fillStyle = colours.text;
  parts.selected?.forEach((part, x) => part > 0 && context.fillRect(NAMES + x, y + height + 1, 1, 1 + 2 * part));
}

function paintAxis(context, width, top, colours) {
  context.fillStyle = colours.card;
  context.fillRect(0, top, NAMES + width, AXIS);
  context.fillStyle = colours.faint;
  const rough = (endTime - startTime) / (width / 80);
  const step = [1, 2, 5, 10].map(digit => digit * 10 ** Math.floor(Math.log10(rough))).find(size => size >= rough);
  for (let tick = Math.ceil(startTime / step), i = 0; tick * step < endTime && i < width; tick++, i++) {
    const x = NAMES + Math.round((tick * step - startTime) / (endTime - startTime) * width);
    const label = `${+ (tick * step / 1e6).toFixed(6)} s`;
    context.fillRect(x, top + 3, 1, AXIS - 6);
    if (x + 4 + context.measureText(label).width < NAMES + width) context.fillText(label, x + 4, top + AXIS / 2);
  }
}

function paintTimeline(context, fullWidth, top, bottom) {
  const width = Math.max(1, fullWidth - NAMES);
  const colours =
      Object.fromEntries([...Object.keys(STATES), 'text', 'faint', 'card'].map(name => [name, themeValue(name)]));
  for (let i = Math.floor(top / TRACK); i < timeline.tracks.length && AXIS + i * TRACK < bottom; i++) {
    const {group, thread} = timeline.tracks[i];
    const y = AXIS + i * TRACK;
    context.globalAlpha = group === view.group && !thread.parked ? 1 : 0.5;
    context.fillStyle = colours.text;
    drawText(context, thread.name + (thread.parked ? ' parked' : ''), 0, y + 7, NAMES - 8);
    paintTrack(context, thread, y, width, colours);
  }
  context.globalAlpha = 1;
  paintAxis(context, width, top, colours);
}

function findInTimeline(x, y) {
  if (x < NAMES || y - timeline.plot.box.scrollTop < AXIS) return undefined;
  const track = timeline.tracks[Math.floor((y - AXIS) / TRACK)];
  const time = startTime + (x - NAMES) / (timeline.plot.box.clientWidth - NAMES) * (endTime - startTime);
  const pause = bisect(pauses.us.length, i => pauses.us[i] > time) - 1;
  const stay = track?.thread.stays.find(({first, end}) => first <= pause && pause < end);
  if (!stay) return undefined;
  const own = framesOf(stay.sample).find(frame => !frame.library);
  return {
    text: `${timeText(timeOf(pause))}  ${track.thread.name}\n${data.activities[stay.sample.activity]}\n${
              own ? labelOf(own) : ''}`
              .trim(),
    click: () => browse(track.thread.stays, `of thread ${track.thread.name}`, pause),
  };
}
