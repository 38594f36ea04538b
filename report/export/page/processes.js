// Programs, and then their processes side by side.

function viewOfProcess(process) {
  const thread = threads.find(other => other.process === process.id);
  return thread ? {...viewOfGroup(thread.group), process, tab: 'lines', line: null, zoom: null, find: ''} : {};
}

function processRow(process) {
  return element(
      'tr', {}, cell('number', address.link(() => viewOfProcess(process), {}, [process.pid])),
      cell('number', process.time), cell('number extra', process.working.toFixed(2)),
      cell('number extra', process.midWork.toFixed(2)),
      cell('', process.command, element('code', {}, process.place && `mostly in ${process.place}`)));
}

const programs = cached(() => [], () => {
  const byName = new Map();
  for (const {program: name, seconds, working} of data.processes) {
    if (!byName.has(name)) byName.set(name, {name, count: 0, seconds: 0, working: 0});
    const program = byName.get(name);
    program.count += 1;
    program.seconds += seconds;
    program.working += seconds * working;
  }
  return [...byName.values()].sort((one, other) => other.working - one.working);
});

function programRow(program) {
  const group = data.groups.find(other => other.program === program.name);
  const name = group ?
      address.link(() => ({...viewOfGroup(group), process: null, tab: 'lines', find: ''}), {}, [program.name]) :
      program.name;
  const all = programs().reduce((sum, other) => sum + other.working, 0);
  return element(
      'tr', {}, cell('number', element('b', {}, percent(program.working / all || 0))),
      cell('number', `${program.working.toFixed(2)} s`), cell('number extra', `${program.seconds.toFixed(2)} s`),
      cell(
          'number',
          address.link(() => ({find: program.name}), {title: 'List its processes'}, [numberText(program.count)])),
      cell('', name));
}

const drawProcesses = cached(() => [view.find], () => {
  const wanted = view.find.trim().toLowerCase();
  const matching =
      data.processes.filter(({pid, program, command}) => `${pid} ${program} ${command}`.toLowerCase().includes(wanted));
  const programHeadings = [
    ['number', 'Of work'], ['number', 'Working'], ['number extra', 'Alive'], ['number', 'Processes'], ['', 'Program']
  ];
  const processHeadings = [
    ['number', 'Process'], ['number', 'Time'], ['number extra', 'Working'], ['number extra', 'Mid-work'],
    ['', 'Command']
  ];
  fillTable(byId('programs'), programHeadings, programs(), programRow, 10);
  const list = element('div', {});
  fillTable(list, processHeadings, matching, processRow, 15);
  const title =
      `${countOf(matching.length, 'process', 'processes')}${wanted && ' that match'}, in mean threads while each lived`;
  fill(byId('processes'), [element('h3', {}, title), list]);
});
