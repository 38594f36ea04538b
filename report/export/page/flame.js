// The flame graph, callers on top. Nothing here recurses: stacks may be deeper than the browser's own.

const FLAME_ROW = 20;
const flame = {
  root: null,
  zoom: null,
  boxes: [],
  plot: new Plot('flame', paintFlame, findInFlame)
};

function buildFlame() {
  const makeNode = (frame, parent) =>
      ({frame, parent, depth: parent ? parent.depth + 1 : 0, weight: 0, children: null});
  const nodes = [makeNode(null, null)];
  const withLibraries = showsLibraries();
  const childOf = (parent, frame) => {
    if (frame.library && !withLibraries) return parent;
    if (!view.allFrames && parent.frame && keyOf(parent.frame) === keyOf(frame)) return parent;
    parent.children ??= new Map();
    if (!parent.children.has(keyOf(frame))) {
      nodes.push(makeNode(frame, parent));
      parent.children.set(keyOf(frame), nodes.at(-1));
    }
    return parent.children.get(keyOf(frame));
  };
  const nodeOfStack = new Array(stacks.frame.length);
  for (const stay of view.group.stays) {
    const pending = [];
    let stack = stay.sample.stack;
    for (; stack >= 0 && !nodeOfStack[stack]; stack = stacks.caller[stack]) pending.push(stack);
    let node = stack >= 0 ? nodeOfStack[stack] : nodes[0];
    for (const next of pending.reverse()) node = nodeOfStack[next] = childOf(node, frames[stacks.frame[next]]);
    node.weight += stay.weight;
  }
  let depth = 0;
  for (const node of nodes.reverse()) {
    if (node.parent) node.parent.weight += node.weight;
    node.children = node.children ? [...node.children.values()].sort((a, b) => b.weight - a.weight) : [];
    depth = Math.max(depth, node.depth);
  }
  flame.root = nodes.at(-1);
  zoomFlame(flame.root);
  flame.plot.setHeight((depth + 1) * FLAME_ROW);
}

const flameLabel = node => node.frame ? labelOf(node.frame) : `[${view.group.name}]`;
const flameShare = node => percent(view.group.total > 0 ? node.weight / view.group.total : 0);

function zoomFlame(node) {
  flame.zoom = node;
  byId('unzoom').disabled = node === flame.root;
  byId('flame-root').textContent = node === flame.root ? 'click to zoom' : `${flameLabel(node)}, ${flameShare(node)}`;
}

/** The boxes in rows `first` to `last` that are wide enough to see. */
function layOutFlame(width, first, last) {
  const boxes = [];
  for (let node = flame.zoom.parent; node; node = node.parent) boxes.push({node, x: 0, width, isAbove: true});
  const scale = width / flame.zoom.weight;
  const pending = [{node: flame.zoom, x: 0, width}];
  while (pending.length) {
    const box = pending.pop();
    boxes.push(box);
    let x = box.x;
    for (const node of box.node.depth < last ? box.node.children : []) {
      if (node.weight * scale < 0.5) break;
      pending.push({node, x, width: node.weight * scale});
      x += node.weight * scale;
    }
  }
  return boxes.filter(box => box.node.depth >= first && box.node.depth <= last);
}

// A function has one warm colour wherever it appears.
const hueOf = frame =>
    12 + [...frame.name.slice(0, 64)].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 9973, 7) % 34;

function paintFlame(context, width, top, bottom) {
  const [text, card, library, accent, tone] = ['text', 'card', 'library', 'accent', 'flame-tone'].map(themeValue);
  flame.boxes = layOutFlame(width, Math.floor(top / FLAME_ROW), Math.floor(bottom / FLAME_ROW));
  for (const box of flame.boxes) {
    const {frame, depth} = box.node;
    const selected = frame && isSelected(frame);
    context.globalAlpha = box.isAbove ? 0.55 : 1;
    context.fillStyle = selected ? accent : !frame || frame.library ? library : `hsl(${hueOf(frame)} ${tone})`;
    context.fillRect(box.x, depth * FLAME_ROW, Math.max(box.width - 1, 0.5), FLAME_ROW - 1);
    context.fillStyle = selected ? card : text;
    drawText(context, flameLabel(box.node), box.x + 4, (depth + 0.5) * FLAME_ROW, box.width - 8);
  }
}

function findInFlame(x, y) {
  const depth = Math.floor(y / FLAME_ROW);
  const node = flame.boxes.find(box => box.node.depth === depth && x >= box.x && x < box.x + box.width)?.node;
  const source = node?.frame && view.grain === 'line' ? sourceOf(node.frame) : '';
  return node && {
    text: `${flameShare(node)}  ${flameLabel(node)}\n${source}`.trim(),
    click() {
      zoomFlame(node);
      select(node.frame);
    },
  };
}
