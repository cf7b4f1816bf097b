// The details of what is selected.

const MAX_LISTED = 40;

class Panel {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  draw() {
    const { selected, root } = this.viewer;
    const parts = selected.subject ? this.ofNode(selected, selected.subject.node) : [html("h2", {}, [selected.label])];
    const remarks = selected === root ? model.remarks.map((remark) => html("p", { class: "faint" }, [remark])) : [];
    part("panel").replaceChildren(...parts, ...(selected.isGroup ? this.ofGroup(selected) : []), ...section("Remarks", remarks));
  }

  /** @param {Item} item @param {ModelNode} node */
  ofNode(item, node) {
    const { name, op, device, attrs, types, cluster, outside } = node;
    const within = model.bodies[item.subject?.call.number ?? 0].name;
    const producers = producersOf(item);
    const inputs = producers.map(([source, port]) => this.link(source, port < 0 ? "control" : source.subject?.node.types[port]));
    const shown = Object.entries({ ...attrs, ...(device ? { device } : {}) }).filter(([key]) => key !== "_output_shapes");
    const runs = cluster === undefined ? outside && `Outside clusters: ${outside}.` : `In cluster ${cluster + 1}, of ${counted(model.clusters[cluster], "node")}.`;
    const weights = (item.isWeight ? [item] : producers.map(([source]) => source)).flatMap(histogramOf).slice(0, 4);
    return [
      html("h2", {}, [name]),
      html("p", { class: "faint" }, [within ? `${op}, in ${within}` : op]),
      ...section("Outputs", types.map((type) => html("p", {}, [html("code", {}, [type])]))),
      ...section("Attributes", shown.length ? [table(shown)] : []),
      ...section("How it runs", [...(runs ? [html("p", {}, [runs])] : []), ...this.ofKernel(node.kernel)]),
      ...section("Weights", weights),
      ...section("Producers", inputs),
      ...section("Consumers", consumersOf(item).map((consumer) => this.link(consumer, consumer.subject?.node.op))),
    ];
  }

  /** @param {number | undefined} number */
  ofKernel(number) {
    if (number === undefined) {
      return [];
    }
    const { text, nodes, seconds, declined } = model.kernels[number];
    const time = seconds ? `, taking ${duration(seconds)} (${share(seconds)})` : "";
    return [
      html("p", {}, [`In a kernel of ${counted(nodes.length, "node")}${time}:`]),
      html("p", {}, [html("code", {}, [text.replaceAll("; ", "\n")])]),
      html("p", { class: "faint" }, [declined ? `Fused no further: ${declined}.` : ""]),
    ];
  }

  /** @param {Item} item */
  ofGroup(item) {
    const { count, seconds, cluster, kernel } = summaryOf(item);
    const counts = [counted(count, "node"), counted(cluster.size, "cluster"), kernel.size && counted(kernel.size, "kernel")];
    const kernels = [...kernel.keys()].map((number) => model.kernels[number]).filter((it) => it.seconds);
    const slowest = kernels.sort((a, b) => b.seconds - a.seconds).slice(0, 12).flatMap((it) => {
      const place = mainPlaceOf(it);
      return place ? [this.link(itemAt(this.viewer.root, place), share(it.seconds))] : [];
    });
    return [
      html("p", {}, [counts.filter(Boolean).join(", ")]),
      html("p", {}, [seconds ? `${duration(seconds)}, ${share(seconds)} of a run` : ""]),
      ...section("Slowest kernels", slowest),
      ...section("Keys", item === this.viewer.root ? [table(KEYS)] : []),
    ];
  }

  /** @param {Item} item @param {string} [remark] */
  link(item, remark = "") {
    const button = html("button", { class: "link", type: "button" }, [item.subject?.node.name ?? item.label]);
    button.onclick = () => {
      this.viewer.select(item, true);
      part("panel").focus();
    };
    return html("p", {}, [button, " ", html("span", { class: "faint remark" }, [remark])]);
  }
}

/** @type {[string, string][]} */
const KEYS = [
  ["/", "search"],
  ["↑ ↓ ← →", "walk the tree, or move the graph"],
  ["Enter", "fold or unfold, as a double click does"],
  ["+ − 0", "zoom, as Ctrl and the wheel do"],
];

/** @param {number} seconds */
function share(seconds) {
  return `${((100 * seconds) / totalSeconds()).toFixed(1)}%`;
}

/** Nothing, if it has no parts. @param {string} heading @param {Element[]} parts */
function section(heading, parts) {
  const more = parts.length > MAX_LISTED ? [html("p", { class: "faint" }, [`and ${parts.length - MAX_LISTED} more`])] : [];
  return parts.length ? [html("h3", {}, [heading]), ...parts.slice(0, MAX_LISTED), ...more] : [];
}

/** @param {[string, string][]} rows */
function table(rows) {
  return html("dl", {}, rows.flatMap(([key, text]) => [html("dt", {}, [key]), html("dd", {}, [text])]));
}

/** Of the weight that an item passes on, if it does. @param {Item} item @returns {Element[]} */
function histogramOf(item) {
  const passed = new Set([item]);
  for (const link of passed) {
    const { name = "", types = [], attrs = {}, histogram = undefined } = link.subject?.node ?? {};
    if (histogram) {
      return [chart(`${name} ${attrs.shape ?? types[0] ?? ""}`, histogram)];
    }
    const [source] = producersOf(link)[0] ?? [];
    if (link.isWeight && source) {
      passed.add(source);
    }
  }
  return [];
}

/** @param {string} caption @param {Histogram} histogram */
function chart(caption, { low, high, mean, deviation, others, bins }) {
  const [tallest, brief] = [Math.max(...bins), (/** @type {number} */ value) => String(Number(value.toPrecision(3)))];
  // A bin that is not empty stays visible, as outliers matter.
  const heights = bins.map((count) => count && Math.max(2, (100 * count) / tallest));
  const bars = heights.map((height, x) => svg("rect", { x, y: 100 - height, width: 0.9, height }));
  const facts = `mean ${brief(mean)}, deviation ${brief(deviation)}${others ? `, ${others} not finite` : ""}`;
  const frame = { viewBox: `0 0 ${bins.length} 100`, preserveAspectRatio: "none" };
  return html("div", {}, [
    html("p", {}, [caption]),
    svg("svg", { class: "histogram", role: "img", "aria-label": "A histogram", ...frame }, bars),
    html("p", { class: "faint ends" }, [low, high].map((end) => html("span", {}, [brief(end)]))),
    html("p", { class: "faint" }, [facts]),
  ]);
}
