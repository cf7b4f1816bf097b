// The list at the side: the hierarchy, or what a search has found.

/** @typedef {{label: string, aside: string, kind: Kind, depth: number, item: () => Item, own?: Item}} Row */

const MAX_FOUND = 300;

class Tree {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.element = part("tree");
    /** @type {Row[]} */
    this.rows = [];
    /** @type {?Place[]} */
    this.found = null;
    this.current = -1;
    this.element.onkeydown = (event) => this.press(event);
  }

  /** @param {string} text */
  search(text) {
    try {
      this.found = text ? search(text) : null;
      const count = this.found?.length ?? 0;
      part("status").textContent = text && `${counted(count, "node")}${count > MAX_FOUND ? `; the first ${MAX_FOUND}:` : ""}`;
    } catch (error) {
      this.found = [];
      part("status").textContent = String(error);
    }
    this.current = -1;
    this.draw();
  }

  draw() {
    const { root, selected } = this.viewer;
    /** @param {Item} item @param {number} depth @returns {Row[]} */
    const rowsOf = (item, depth) => {
      const aside = item.isGroup ? (summaryOf(item).count || item.own.length).toLocaleString("en") : (item.subject?.node.op ?? "");
      const inner = item.isOpen ? item.children.flatMap((child) => rowsOf(child, depth + 1)) : [];
      return [{ label: item.label, aside, kind: item.kind, depth, item: () => item, own: item }, ...inner];
    };
    const foundRows = this.found?.slice(0, MAX_FOUND).map((place) => {
      const node = nodeAt(place);
      return { label: node.name, aside: node.op, kind: kindOf(node), depth: 0, item: () => itemAt(root, place) };
    });
    this.rows = foundRows ?? root.children.flatMap((child) => rowsOf(child, 0));
    this.current = foundRows ? this.current : this.rows.findIndex(({ own }) => own === selected);
    this.element.replaceChildren(...this.rows.map((row, at) => this.row(row, at)));
    this.element.setAttribute("aria-activedescendant", this.current < 0 ? "" : `row-${this.current}`);
    const row = /** @type {HTMLElement | undefined} */ (this.element.children[this.current]);
    // Scrolling into view would move a notebook around the page as well.
    const top = (row?.offsetTop ?? 0) - this.element.offsetTop;
    if (row && (top < this.element.scrollTop || top + row.offsetHeight > this.element.scrollTop + this.element.clientHeight)) {
      this.element.scrollTop = top - this.element.clientHeight / 2;
    }
  }

  /** @param {Row} row @param {number} at */
  row({ label, aside, kind, depth, own }, at) {
    const twist = html("span", { class: "twist" });
    const attributes = { id: `row-${at}`, class: "row", role: "treeitem", title: label, style: `padding-left: ${8 + 11 * depth}px` };
    const element = html("div", { ...attributes, "aria-level": depth + 1, "aria-selected": String(at === this.current) }, [
      twist,
      icon(kind),
      html("span", { class: "name" }, [label]),
      html("span", { class: "aside" }, [aside]),
    ]);
    if (own?.isGroup) {
      element.setAttribute("aria-expanded", String(own.isOpen));
    }
    element.onclick = ({ target, detail }) =>
      own?.isGroup && (target === twist || detail === 2) ? this.viewer.toggle(own) : this.choose(at);
    return element;
  }

  /** @param {number} at */
  choose(at) {
    if (this.rows[at]) {
      this.current = at;
      this.viewer.select(this.rows[at].item(), true);
    }
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const item = this.rows[this.current]?.own;
    const toggle = () => item?.isGroup && this.viewer.toggle(item);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.choose(this.current + 1),
      ArrowUp: () => this.choose(this.current - 1),
      Home: () => this.choose(0),
      End: () => this.choose(this.rows.length - 1),
      ArrowRight: () => (item?.isOpen ? this.choose(this.current + 1) : toggle()),
      ArrowLeft: () => (item?.isOpen ? toggle() : this.choose(this.rows.findIndex(({ own }) => own && own === item?.parent))),
      Enter: toggle,
      " ": toggle,
    };
    if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}
