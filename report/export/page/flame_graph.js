// A call tree as boxes, callers on top. Nodes have `parent`, `children`, `value` and a unique `id`.

class FlameGraph {
  static #mostRows = 40;
  static #mostAbove = 3;
  static #mostBoxes = 1200;

  /** `describe(node)` gives {label, title, className}; `pick(node)` is called for a click, and `zoomOut(node)` for Esc. */
  constructor(box, {describe, pick, zoomOut}) {
    Object.assign(this, {box, describe, buttons: new Map()});
    box.onclick = event => event.target.node && pick(event.target.node);
    box.onkeydown = event => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === 'Escape') return zoomOut(this.zoomed.parent ?? this.zoomed);
      const next = this.#neighbour(event.target.node, event.key);
      if (next === undefined) return;
      event.preventDefault();
      if (next) this.#makeCurrent(next).focus();
    };
  }

  /** Undefined for a key that is no arrow, and null at an edge. */
  #neighbour(node, key) {
    const shown = other => this.buttons.has(other) ? other : null;
    const row = this.rows[this.buttons.get(node).row];
    return {
      ArrowUp: shown(node.parent),
      ArrowDown: node.children.find(shown) ?? null,
      ArrowLeft: row[row.indexOf(node) - 1] ?? null,
      ArrowRight: row[row.indexOf(node) + 1] ?? null,
    }[key];
  }

  /** The whole graph is one stop for Tab. */
  #makeCurrent(node) {
    if (this.current) this.current.tabIndex = -1;
    this.current = this.buttons.get(node);
    this.current.tabIndex = 0;
    return this.current;
  }

  #add(node, row, left, width) {
    const {label, title, className} = this.describe(node);
    const button = element('button', {node, row, title, ariaLabel: title, tabIndex: -1, className: `box ${className}`}, label);
    Object.assign(button.style, {left: `${100 * left}%`, width: `${100 * width}%`, top: `${1.3125 * row}rem`});
    this.buttons.set(node, button);
    (this.rows[row] ??= []).push(node);
  }

  /** Returns whether some calls were too deep to be shown. */
  draw(zoomed) {
    const hadFocus = this.box.contains(document.activeElement);
    Object.assign(this, {zoomed, rows: [], buttons: new Map()});
    const above = [];
    for (let node = zoomed.parent; node && above.length < FlameGraph.#mostAbove; node = node.parent) above.unshift(node);
    above.forEach((node, row) => this.#add(node, row, 0, 1));

    let level = [{node: zoomed, left: 0}];
    const widthOf = node => zoomed.value > 0 ? node.value / zoomed.value : 1;
    while (level.length > 0 && this.rows.length < FlameGraph.#mostRows) {
      const row = this.rows.length;
      const least = this.buttons.size < FlameGraph.#mostBoxes ? 0.003 : 0.03;
      const next = [];
      for (let {node, left} of level) {
        this.#add(node, row, left, widthOf(node));
        for (const child of node.children.sort((one, other) => other.value - one.value)) {
          if (child.value > 0 && widthOf(child) >= least) next.push({node: child, left});
          left += widthOf(child);
        }
      }
      level = next;
    }
    this.box.style.height = `${1.3125 * this.rows.length}rem`;
    this.box.replaceChildren(...this.buttons.values());
    this.#makeCurrent(zoomed);
    if (hadFocus) this.current.focus({preventScroll: true});
    return level.length > 0;
  }

  mark(className, holds) {
    for (const [node, button] of this.buttons) button.classList.toggle(className, holds(node));
  }
}
