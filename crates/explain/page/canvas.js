// The graph. Each open group is laid out by itself, and is then one box in its parent's layout.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{width: number, height: number, key: string, boxes: Map<Item, Box>, routes: [Link, Point[]][]}} Layout
 */

const [HEADING, MARGIN, BOX_HEIGHT, MAX_LABEL] = [26, 14, 40, 38];
/** A layout takes time with every link, and more than this many tell nothing. */
const MAX_LINKS = 240;

class Canvas {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.element = part("canvas");
    this.view = { x: 0, y: 0, scale: 1 };
    this.ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
    /** @type {Map<Item, Layout>} */
    this.layouts = new Map();
    /** Where each item was drawn. @type {Map<Item, Box>} */
    this.drawn = new Map();
    /** @type {WeakMap<Element, Item>} */
    this.items = new WeakMap();
    this.listen();
  }

  listen() {
    const itemOf = (/** @type {Event} */ { target }) => this.items.get(/** @type {Element} */ (target).closest(".box") ?? this.element);
    let travel = 0;
    this.element.onpointerdown = () => (travel = 0);
    this.element.onpointermove = ({ buttons, movementX, movementY }) => {
      if (buttons === 1) {
        travel += Math.hypot(movementX, movementY);
        this.move(movementX, movementY);
      }
    };
    this.element.onclick = (event) => {
      const item = itemOf(event);
      if (travel < 4 && item?.isGroup && (event.detail === 2 || /** @type {Element} */ (event.target).closest(".fold"))) {
        this.viewer.toggle(item);
      } else if (travel < 4) {
        this.viewer.select(item ?? this.viewer.root, false);
      }
    };
    this.element.onwheel = (event) => {
      event.preventDefault();
      const { left, top } = this.element.getBoundingClientRect();
      if (event.ctrlKey || event.metaKey) {
        this.zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), { x: event.clientX - left, y: event.clientY - top });
      } else {
        this.move(-event.deltaX, -event.deltaY);
      }
    };
    this.element.onkeydown = (event) => {
      const centre = { x: this.element.clientWidth / 2, y: this.element.clientHeight / 2 };
      /** @type {Record<string, () => void>} */
      const actions = {
        ArrowLeft: () => this.move(80, 0),
        ArrowRight: () => this.move(-80, 0),
        ArrowUp: () => this.move(0, 80),
        ArrowDown: () => this.move(0, -80),
        "+": () => this.zoom(1.25, centre),
        "=": () => this.zoom(1.25, centre),
        "-": () => this.zoom(0.8, centre),
        0: () => this.fit(this.viewer.root, 0),
      };
      if (Object.hasOwn(actions, event.key) && !event.ctrlKey && !event.metaKey) {
        event.preventDefault();
        actions[event.key]();
      }
    };
  }

  /** @param {number} right @param {number} down */
  move(right, down) {
    const { x, y, scale } = (this.view = { ...this.view, x: this.view.x + right, y: this.view.y + down });
    part("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  /** @param {number} factor @param {Point} still */
  zoom(factor, still) {
    this.view.scale *= factor;
    this.move((still.x - this.view.x) * (1 - factor), (still.y - this.view.y) * (1 - factor));
  }

  /** Shows all of an item, or its top if that would take a smaller scale than `least`. @param {Item} item @param {number} least */
  fit(item, least) {
    const { clientWidth, clientHeight } = this.element;
    const { x, y, width, height } = this.drawn.get(item) ?? { x: 0, y: 0, width: 1, height: 1 };
    const scale = Math.max(least, Math.min(1, clientWidth / (width + 30), clientHeight / (height + 60)));
    this.view = { x: -x * scale, y: -y * scale, scale };
    this.move((clientWidth - width * scale) / 2, Math.max(12, (clientHeight - height * scale) / 2));
  }

  /** Moves no further than it must for an item's heading to be seen. @param {Item} item */
  reveal(item) {
    const [box, { x, y, scale }, { clientWidth, clientHeight }] = [this.drawn.get(item), this.view, this.element];
    const [across, down] = box ? [x + (box.x + box.width / 2) * scale, y + box.y * scale] : [x, y];
    if (box && (across < 60 || across > clientWidth - 60 || down < 0 || down > clientHeight - 70)) {
      this.move(clientWidth / 2 - across, clientHeight / 3 - down);
    }
  }

  /** Draws everything again, and keeps one item's heading where it is. @param {Item} anchor */
  draw(anchor) {
    const [{ root }, before] = [this.viewer, this.drawn.get(anchor)];
    const { width, height } = this.layOut(root);
    this.drawn = new Map([[root, { x: 0, y: 0, width, height }]]);
    part("scene").replaceChildren(...this.contents(root, { x: 0, y: 0 }));
    const after = this.drawn.get(anchor);
    if (before && after) {
      const right = before.x + before.width / 2 - after.x - after.width / 2;
      this.move(right * this.view.scale, (before.y - after.y) * this.view.scale);
    }
  }

  /** @param {Item} item @returns {[string, string]} */
  labels(item) {
    const clipped = (/** @type {string} */ text) => (text.length > MAX_LABEL ? `${text.slice(0, MAX_LABEL / 2 - 1)}…${text.slice(-MAX_LABEL / 2)}` : text);
    const [{ count, seconds }, node] = [summaryOf(item), item.subject?.node];
    const shape = node?.types[0]?.replace("float32[", "[").replaceAll(" ", "") ?? "";
    const op = item.label.replace(/^.*\/|_\d+$/g, "") === node?.op ? "" : `${node?.op} `;
    const what = item.isGroup ? counted(count || item.own.length, "node") : op + shape;
    return [clipped(item.label), clipped(what) + (seconds ? ` · ${duration(seconds)}` : "")];
  }

  /** @param {Item} item */
  size(item) {
    const [label, detail] = this.labels(item).map((text, at) => {
      this.ruler.font = `${at ? 10.5 : 12}px system-ui, sans-serif`;
      return this.ruler.measureText(text).width;
    });
    const least = Math.ceil(Math.max(label, item.isOpen ? 0 : detail)) + (item.isGroup ? 58 : 38);
    const inner = item.isOpen ? this.layOut(item) : null;
    return { width: Math.max(least, inner?.width ?? 0), height: inner ? inner.height + HEADING : BOX_HEIGHT };
  }

  /** @param {Item} group @returns {Layout} */
  layOut(group) {
    const { selected } = this.viewer;
    const isAsked = (/** @type {Item} */ item) => item.isOpen || item === selected;
    const hasOthers = group.children.some((child) => !child.isWeight);
    const shown = group.children.filter((child) => !child.isWeight || !hasOthers || isAsked(child));
    const sizes = shown.map((child) => this.size(child));
    const key = shown.map((child, at) => [child.label, sizes[at].width, sizes[at].height]).join();
    const known = this.layouts.get(group);
    if (known?.key === key) {
      return known;
    }

    const [graph, numbers] = [new dagre.graphlib.Graph(), new Map(shown.map((child, at) => [child, String(at)]))];
    graph.setGraph({ nodesep: 18, ranksep: 26, edgesep: 8, marginx: MARGIN, marginy: MARGIN });
    sizes.forEach((size, at) => graph.setNode(String(at), { ...size }));
    const links = tellingLinks(group.links.filter(({ from, to }) => numbers.has(from) && numbers.has(to)));
    // The edge that closes a loop is laid out backwards, so that the loop reads from its top.
    const ends = (/** @type {Link} */ { from, to, isBack }) => {
      const [v, w] = (isBack ? [to, from] : [from, to]).map((end) => numbers.get(end) ?? "");
      return { v, w };
    };
    links.forEach((link) => graph.setEdge(ends(link), { weight: link.isControl || link.isBack ? 1 : 4 }));
    // Nodes with no link would all stand in one row, so they are chained into columns.
    const linked = new Set(links.flatMap(({ from, to }) => [from, to]));
    const loose = shown.filter((child) => !linked.has(child));
    const columns = Math.max(3, Math.ceil(Math.sqrt(loose.length / 3)));
    loose.slice(columns).forEach((to, at) => graph.setEdge(ends({ from: loose[at], to, isControl: true }), {}));
    if (shown.length) {
      dagre.layout(graph);
    }

    const { width = 0, height = 0 } = graph.graph();
    const box = (/** @type {number} */ at) => {
      const { x, y, width, height } = graph.node(String(at));
      return { x: x - width / 2, y: y - height / 2, width, height };
    };
    /** @type {Layout} */
    const layout = {
      width,
      height,
      key,
      boxes: new Map(shown.map((child, at) => [child, box(at)])),
      routes: links.map((link) => {
        const { points } = graph.edge(ends(link));
        return [link, link.isBack ? [...points].reverse() : points];
      }),
    };
    this.layouts.set(group, layout);
    return layout;
  }

  /** @param {Item} group @param {Point} origin Where its layout starts in the scene. @returns {Element[]} */
  contents(group, origin) {
    const [{ boxes, routes }, { selected }] = [/** @type {Layout} */ (this.layouts.get(group)), this.viewer];
    const most = Math.max(...[...boxes.keys()].map((child) => summaryOf(child).seconds));
    const edges = routes.map(([{ from, to, isControl }, points]) => {
      const isNear = from === selected || to === selected;
      return svg("path", { class: `edge${isControl ? " control" : ""}${isNear ? " near" : ""}`, d: curve(points) });
    });
    return [...edges, ...[...boxes].map(([child, box]) => this.box(child, box, origin, most))];
  }

  /** @param {Item} item @param {Box} box @param {Point} origin @param {number} most */
  box(item, { x, y, width, height }, origin, most) {
    const [label, detail] = this.labels(item);
    const { tint, depth, shares } = item.isOpen ? { shares: [] } : coloursOf(item, this.viewer.scheme, most);
    const classes = { box: true, group: item.isGroup, open: item.isOpen, tinted: tint, selected: item === this.viewer.selected };
    const element = svg("g", { class: Object.entries(classes).flatMap(([name, is]) => (is ? [name] : [])).join(" ") }, [
      svg("rect", { width, height, rx: item.isGroup ? 10 : 4 }, [svg("title", {}, [item.subject?.node.name ?? item.label])]),
      icon(item.kind, { x: 8, y: item.isOpen ? 7 : 13 }),
      svg("text", { x: 28, y: item.isOpen ? 18 : 17 }, [label]),
    ]);
    filled(element, { transform: `translate(${x} ${y})`, style: tint ? `--tint: ${tint}; --depth: ${depth}%` : "" }, []);
    this.items.set(element, item);
    this.drawn.set(item, { x: origin.x + x, y: origin.y + y, width, height });
    if (item.isGroup) {
      const sign = svg("path", { d: `M-4 0h8${item.isOpen ? "" : "M0-4v8"}` });
      const place = `translate(${width - 15} ${item.isOpen ? 14 : 20})`;
      element.append(svg("g", { class: "fold icon", transform: place }, [svg("circle", { r: 8, "pointer-events": "all" }), sign]));
    }
    if (item.isOpen) {
      const left = (width - /** @type {Layout} */ (this.layouts.get(item)).width) / 2;
      const inner = this.contents(item, { x: origin.x + x + left, y: origin.y + y + HEADING });
      return filled(element, {}, [svg("g", { transform: `translate(${left} ${HEADING})` }, inner)]);
    }
    let start = 10;
    const stripes = shares.map(([stroke, share]) =>
      svg("line", { class: "share", stroke, x1: start, x2: (start += share * (width - 20)), y1: height - 2.5, y2: height - 2.5 }),
    );
    return filled(element, {}, [svg("text", { class: "detail", x: 28, y: 31 }, [detail]), ...stripes]);
  }
}

/** One link for each pair. Where there are too many, those of the busiest items go, such as a saver's. @param {Link[]} all */
function tellingLinks(all) {
  /** @type {Map<Item, Map<Item, Link>>} */
  const pairs = new Map();
  for (const link of all) {
    const targets = pairs.get(link.from) ?? new Map();
    pairs.set(link.from, targets.set(link.to, targets.get(link.to)?.isControl === false ? targets.get(link.to) : link));
  }
  const links = [...pairs.values()].flatMap((targets) => [...targets.values()]);
  /** @type {Map<Item, number>} */
  const degrees = new Map();
  links.flatMap(({ from, to }) => [from, to]).forEach((end) => degrees.set(end, (degrees.get(end) ?? 0) + 1));
  const busyness = (/** @type {Link} */ { from, to }) => Math.max(degrees.get(from) ?? 0, degrees.get(to) ?? 0);
  return links.length > MAX_LINKS ? links.sort((a, b) => busyness(a) - busyness(b)).slice(0, MAX_LINKS) : links;
}

/** A smooth path that bends at each inner point. @param {Point[]} points */
function curve(points) {
  const bends = points.slice(1, -1).map(({ x, y }, at) => {
    const next = points[at + 2];
    return at + 3 < points.length ? `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `Q${x} ${y} ${next.x} ${next.y}`;
  });
  const last = points[points.length - 1];
  return `M${points[0].x} ${points[0].y}${bends.join("") || `L${last.x} ${last.y}`}`;
}
