// Building blocks of the views. Text from a recording only ever becomes text nodes, never markup.

const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
  const result = Object.assign(document.createElement(tag), properties);
  result.append(...children);
  return result;
}

function fill(parent, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

/** Makes an element select its frame, by mouse or keyboard. */
function pickable(item, frame) {
  item.classList.add('pick');
  item.classList.toggle('selected', isSelected(frame));
  return Object.assign(item, {
    frame,
    tabIndex: 0,
    onclick: () => select(isSelected(frame) ? null : frame),
    onkeydown: event => event.key === 'Enter' && item.click(),
  });
}

// These round as the terminal's views do.
function percent(fraction) {
  if (fraction > 1e-9 && fraction < 0.005) return '<1%';
  if (fraction >= 0.995 && fraction < 1 - 1e-9) return '>99%';
  const nearest = Math.round(100 * fraction);
  return `${nearest - 100 * fraction === 0.5 && nearest % 2 ? nearest - 1 : nearest}%`;
}
const percentRange = row => `${Math.floor(100 * row.low + 1e-7)}-${Math.ceil(100 * row.high - 1e-7)}%`;
const numberText = count => count.toLocaleString('en');
const countOf = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? '' : 's'}`;
const timeText = us => `${(us / 1e6).toFixed(3)} s`;

const themeValue = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A drawing of any height in a scrolling box. Only the part in sight is painted. */
class Plot {
  /** `paint(context, width, top, bottom)` draws; `find(x, y)` gives {text, click} for what is there, if anything. */
  constructor(id, paint, find) {
    this.box = byId(id);
    this.canvas = this.box.querySelector('canvas');
    this.paint = paint;
    this.resizes = new ResizeObserver(() => this.draw());
    const at = event => find(event.offsetX, event.offsetY + this.box.scrollTop);
    const tip = byId('tip');
    this.canvas.onclick = event => at(event)?.click();
    this.canvas.onmouseleave = () => tip.hidden = true;
    this.canvas.onmousemove = event => {
      tip.textContent = at(event)?.text ?? '';
      tip.hidden = !tip.textContent;
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
      tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
    };
    this.box.onscroll = () => this.draw();
  }

  setHeight(height) {
    this.resizes.observe(this.box);
    this.canvas.parentElement.style.height = `${height}px`;
  }

  draw() {
    const {clientWidth: width, clientHeight: height, scrollTop: top} = this.box;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const context = this.canvas.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -top);
    context.font = `11.5px ${themeValue('mono')}`;
    context.textBaseline = 'middle';
    this.paint(context, width, top, top + height);
  }
}

function drawText(context, text, x, y, room) {
  const fits = Math.floor(room / context.measureText('m').width);
  if (fits >= 3) context.fillText(text.length > fits ? `${text.slice(0, fits - 1)}\u2026` : text, x, y);
}
