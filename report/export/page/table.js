// The table of lines or functions. Its numbers are those of `pausestack report`, not computed here.

const ROWS_AT_ONCE = 200;

const columns = [
  {title: 'Share', width: '58px', kind: 'number', value: row => row.fraction, show: row => percent(row.fraction)},
  {title: '', width: '8%', show: shareBar},
  {title: '95% range', width: '84px', kind: 'number', value: row => row.low, show: percentRange},
  {title: 'Running', width: '70px', kind: 'number', value: row => row.running, show: row => percent(row.running)},
  {title: 'Waiting', width: '66px', kind: 'number', value: waitingOf, show: row => percent(waitingOf(row))},
  {
    title: 'Threads',
    width: '68px',
    kind: 'number',
    value: row => row.threads,
    show: row => row.threads.toFixed(1),
    applies: () => view.group.active > 1
  },
  {title: 'Function', kind: 'code', value: row => row.frame.name, width: '15%'},
  {
    title: 'Location',
    kind: 'code',
    width: '15%',
    show: row => locationOf(row.frame),
    value: row => row.frame.location.replace(/\d+$/, line => line.padStart(10, '0'))
  },
  {title: 'Source', kind: 'code', value: row => view.grain === 'line' ? sourceOf(row.frame) : ''},
];
const table = {
  column: columns[0],
  descending: true,
  limit: ROWS_AT_ONCE
};

function waitingOf(row) {
  return Math.max(0, row.fraction - row.running);
}

function shareBar(row) {
  const part = (tag, className, left, width) =>
      element(tag, {className, style: `left: ${100 * left}%; width: ${100 * width}%`});
  return element(
      'div', {className: 'bar'}, part('i', 'running', 0, row.running), part('i', 'sleeping', 0, waitingOf(row)),
      part('b', '', row.low, row.high - row.low));
}

function headCell(column) {
  const cell =
      element('th', {className: column.kind === 'number' ? 'number' : '', style: `width: ${column.width ?? 'auto'}`});
  if (column === table.column) cell.setAttribute('aria-sort', table.descending ? 'descending' : 'ascending');
  const onclick = () => {
    table.descending = column === table.column ? !table.descending : column.kind === 'number';
    table.column = column;
    showTable();
    byId('lines').querySelector('[aria-sort] button').focus();
  };
  if (column.value) cell.append(element('button', {onclick}, column.title));
  return cell;
}

function tableRow(row, shown) {
  const {frame} = row;
  const cells = shown.map(column => element('td', {className: column.kind ?? ''}, (column.show ?? column.value)(row)));
  if (row.holders) cells.at(-1).append(element('div', {className: 'holders'}, `holder at ${row.holders.join(', ')}`));
  const title = [
    frame.fullName ?? frame.name, data.files[frame.file]?.path,
    ...[...cells.at(-1).childNodes].map(node => node.textContent)
  ].filter(Boolean).join('\n');
  return pickable(element('tr', {className: frame.library ? 'library' : '', title}, ...cells), frame);
}

function showTable() {
  const wanted = byId('search').value.toLowerCase();
  const matches = frame => `${frame.name} ${frame.location} ${sourceOf(frame)}`.toLowerCase().includes(wanted);
  const found = view.group.rows[view.grain].filter(row => matches(row.frame));
  const rows = showsLibraries() ? found : found.filter(row => !row.frame.library);
  const {value} = table.column;
  rows.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (table.descending ? -1 : 1));

  const shown = columns.filter(column => column.applies?.() ?? true);
  fill(byId('lines').tHead, [element('tr', {}, ...shown.map(headCell))]);
  fill(byId('lines').tBodies[0], rows.slice(0, table.limit).map(row => tableRow(row, shown)));

  const notes = [];
  if (rows.length > table.limit) {
    const onclick = () => {
      table.limit *= 2;
      showTable();
    };
    notes.push(element('button', {onclick}, `Show more of ${countOf(rows.length, 'row')}`), ' ');
  }
  if (rows.length === 0)
    notes.push(view.group.active ? 'No rows. ' : 'These threads never ran, so they have no shares. ');
  if (view.group.libraryWork.length) notes.push(`Library work: ${view.group.libraryWork.join('; ')}. `);
  if (found.length > rows.length)
    notes.push(`"All frames" adds ${countOf(found.length - rows.length, 'library row')}.`);
  fill(byId('table-notes'), notes);
}
