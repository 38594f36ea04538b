// Source text with each line's share in the margin.

const source = {
  rowsOfFile: new Map()
};

// The end of a path tells files apart, and is what a narrow control would cut off.
const pathEnd = path => path.replace(/^.+((?:\/[^/]*){3})$/, '...$1');

function listFiles() {
  source.rowsOfFile = new Map();
  const withLibraries = showsLibraries();
  for (const row of view.group.rows.line) {
    const {file, line, library} = row.frame;
    if (file < 0 || !line || (library && !withLibraries)) continue;
    if (!source.rowsOfFile.has(file)) source.rowsOfFile.set(file, new Map());
    source.rowsOfFile.get(file).set(line, row);
  }
  const isLibrary = file => source.rowsOfFile.get(file).values().next().value.frame.library ?? false;
  const files = [...source.rowsOfFile.keys()].sort((a, b) => isLibrary(a) - isLibrary(b));
  fill(
      byId('file'),
      files.map(
          file => element('option', {value: file, title: data.files[file].path}, pathEnd(data.files[file].path))));
  byId('file').hidden = files.length === 0;
  showSource();
}

function sourceLine(number, text, row, isAfterGap) {
  const share = element('span', {className: 'share number'}, row ? percent(row.fraction) : '');
  const line = element(
      'div', {className: `line code${isAfterGap ? ' after-gap' : ''}`}, share,
      element('span', {className: 'faint number'}, number), text);
  if (!row) return line;
  share.style.setProperty('--heat', `${8 + 60 * row.fraction}%`);
  return pickable(line, row.frame);
}

function showSource() {
  if (byId('file').hidden) {
    return fill(byId('source'), [element('p', {className: 'faint'}, 'No source lines are known for these threads.')]);
  }
  const file = Number(byId('file').value);
  const rows = source.rowsOfFile.get(file);
  const {lines} = data.files[file];
  fill(byId('source'), [
    ...lines
  ].map(([number, text], i) => sourceLine(number, text, rows.get(number), i > 0 && !lines.has(number - 1))));
  scrollSource(byId('source').querySelector('.selected') ?? byId('source').querySelector('.pick'));
}

// Only the box scrolls: the page stays where the reader has it.
function scrollSource(line) {
  const box = byId('source');
  if (line &&
      (line.offsetTop < box.scrollTop || line.offsetTop + line.offsetHeight > box.scrollTop + box.clientHeight)) {
    box.scrollTop = line.offsetTop - box.clientHeight / 2;
  }
}

function revealSelectedSource() {
  const file = view.selected?.file;
  if (!source.rowsOfFile.has(file)) return;
  if (Number(byId('file').value) === file) return scrollSource(byId('source').querySelector('.selected'));
  byId('file').value = file;
  showSource();
}
