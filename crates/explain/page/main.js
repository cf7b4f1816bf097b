// What is selected and what is open, and the parts of the page that show it.

/** A smaller scale makes labels too small to read. */
const READABLE = 0.72;

class Viewer {
  constructor() {
    this.root = Object.assign(new Item(model.title, "scope", null), { body: 0, isOpen: true });
    /** @type {Item} */
    this.selected = this.root;
    /** @type {Scheme[]} */
    const schemes = model.kernels.length ? ["kernel", "cluster"] : ["cluster"];
    if (totalSeconds() > 0) {
      schemes.unshift("time");
    } else if (model.kernels.length < model.clusters.length) {
      // The trial run has left much out.
      schemes.reverse();
    }
    this.scheme = schemes[0];
    this.canvas = new Canvas(this);
    this.tree = new Tree(this);
    this.panel = new Panel(this);
    this.listen(schemes);

    const focus = this.openTheHeart();
    this.draw(this.root);
    this.canvas.fit(focus, READABLE);
  }

  /** @param {Scheme[]} schemes */
  listen(schemes) {
    const search = /** @type {HTMLInputElement} */ (part("search"));
    const colour = /** @type {HTMLSelectElement} */ (part("colour"));
    colour.append(...schemes.map((scheme) => html("option", {}, [scheme])));
    colour.onchange = () => {
      this.scheme = schemes[colour.selectedIndex];
      this.draw(this.selected);
    };
    search.oninput = () => this.tree.search(search.value.trim());
    search.onkeydown = (event) => {
      if (event.key === "Enter" || event.key === "ArrowDown") {
        event.preventDefault();
        this.tree.choose(0);
        part("tree").focus();
      }
    };
    document.onkeydown = (event) => {
      if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.select();
      } else if (event.key === "Escape") {
        this.tree.search((search.value = ""));
      }
    };
    part("fit").onclick = () => this.canvas.fit(this.root, 0);
    part("theme").onclick = () => {
      const { style } = document.documentElement;
      const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
      style.colorScheme = isDark ? "light" : "dark";
    };
  }

  /** A SavedModel wraps its layers in several calls. Opens those, and gives the innermost. */
  openTheHeart() {
    const outputs = model.outputs.map((index) => itemAt(this.root, [0, index]));
    let focus = outputs.find((item) => item.isGroup) ?? this.root;
    [focus, ...focus.ancestors].forEach((item) => (item.isOpen = true));
    for (let depth = 0; depth < 12; depth++) {
      const working = focus.children.filter((child) => !child.isWeight && !child.isIdle);
      const total = working.reduce((sum, child) => sum + summaryOf(child).count, 0);
      const main = working.find((child) => child.isGroup && summaryOf(child).count > 0.7 * total);
      if (!main || main.children.some((child) => child.isRange) && main.body === null) {
        break;
      }
      focus = Object.assign(main, { isOpen: true });
    }
    return focus;
  }

  /** @param {Item} anchor */
  draw(anchor) {
    part("legend").textContent = LEGENDS[this.scheme];
    this.canvas.draw(anchor);
    this.tree.draw();
    this.panel.draw();
  }

  /** @param {Item} item @param {boolean} reveals Whether to move the graph to it. */
  select(item, reveals) {
    this.selected = item;
    item.ancestors.forEach((ancestor) => (ancestor.isOpen = true));
    this.draw(item);
    if (reveals) {
      this.canvas.reveal(item);
    }
  }

  /** @param {Item} item */
  toggle(item) {
    item.isOpen = !item.isOpen;
    this.select(item, true);
  }
}

/** @param {Model} given */
function start(given) {
  model = given;
  document.title = `${model.title} – Thalweg`;
  part("title").textContent = model.title;
  new Viewer();
}
