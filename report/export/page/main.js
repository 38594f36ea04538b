// Joins the views to the controls.

/** Selects a frame's line or function in every view; null selects nothing. */
function select(frame) {
  view.selected = frame;
  timeline.holds = frame && selectionTest();
  for (const item of document.querySelectorAll('.pick')) item.classList.toggle('selected', isSelected(item.frame));
  const stays = staysToBrowse();
  if (frame)
    browse(stays.filter(stay => timeline.holds(stay.sample)), `with ${labelOf(frame)}`);
  else
    browse(stays, `of ${view.group.name}. Click a line to see those that contain it.`);
  revealSelectedSource();
  flame.plot.draw();
  timeline.plot.draw();
}

function basisText() {
  const {group} = view;
  if (group.active === 0) return '';
  const whole =
      `Shares are of the time of ${countOf(group.active, 'thread')}${data.scope && `, within ${data.scope}`}: ${group.time}.`;
  return data.choice ? `${whole} ${data.choice} keeps ${percent(group.chosen / group.total)} of it.` : whole;
}

function showGroup() {
  view.group = data.groups[byId('group').selectedIndex];
  view.grain = byId('grain').value;
  view.allFrames = byId('all-frames').checked;
  byId('basis').textContent = basisText();
  showTable();
  buildFlame();
  buildTimeline();
  listFiles();
  select(view.selected);
}

function showVerdict() {
  document.title = `${data.headline} - pausestack`;
  Object.assign(byId('verdict'), {textContent: data.verdict, className: data.verdict, hidden: !data.verdict});
  byId('headline').textContent = data.headline;
  const findingOf = ({text, next}) => element('li', {}, text, ...(next ? [' ', element('code', {}, next)] : []));
  fill(byId('findings'), data.findings.map(findingOf));
  byId('details').textContent = data.details.trim();
  fill(byId('caveats'), data.caveats.map(text => element('li', {}, text)));
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  if (!flame.root) return;
  flame.plot.draw();
  timeline.plot.draw();
}

function connectControls() {
  const sizeOf = group => [group.active && countOf(group.active, 'thread'), group.parked && `${group.parked} parked`];
  fill(
      byId('group'),
      data.groups.map(group => element('option', {}, `${group.name}: ${sizeOf(group).filter(Boolean).join(', ')}`)));
  byId('group').onchange = () => {
    view.selected = null;
    showGroup();
  };
  byId('grain').onchange = byId('all-frames').onchange = showGroup;
  byId('search').oninput = showTable;
  byId('file').onchange = showSource;
  byId('clear').onclick = () => select(null);
  byId('unzoom').onclick = () => {
    zoomFlame(flame.root);
    flame.plot.draw();
  };
  byId('previous').onclick = () => showSamples(browser.position - SAMPLES_AT_ONCE);
  byId('next').onclick = () => showSamples(browser.position + SAMPLES_AT_ONCE);
  byId('random').onclick = () => showSamples(Math.floor(Math.random() * browser.count));
  byId('position').oninput = () => showSamples(byId('position').valueAsNumber);
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId('theme').onclick = () => setTheme(document.documentElement.dataset.theme !== 'dark');
setTheme(prefersDark.matches);
showVerdict();
if (view.group) {
  connectControls();
  showGroup();
} else {
  for (const part of document.querySelectorAll('nav, main')) part.hidden = true;
}
