// What an item holds in all, and the colours that show it.

/**
 * @typedef {"cluster" | "kernel" | "time"} Scheme
 * @typedef {{count: number, seconds: number, cluster: Map<number, number>, kernel: Map<number, number>}} Summary
 */

/** Of items, and of bodies by number. @type {Map<Item | number, Summary>} */
const summaries = new Map();

/** @type {Record<Scheme, string>} */
const LEGENDS = {
  cluster: "One colour for each cluster, which is compiled as a whole. Nodes outside clusters are plain.",
  kernel: "One colour for each kernel: nodes of one colour run as one.",
  time: "The deeper the red, the larger the share of the time.",
};

/** @param {Item | number} subject @returns {Summary} */
function summaryOf(subject) {
  const known = summaries.get(subject);
  if (known) {
    return known;
  }
  // It is there from the start, for a function that calls itself.
  const summary = { count: 0, seconds: 0, cluster: new Map(), kernel: new Map() };
  summaries.set(subject, summary);
  const nodes = typeof subject === "number" ? model.bodies[subject].nodes : subject.subject ? [subject.subject.node] : [];
  /** @type {(Item | number)[]} */
  const parts = nodes.flatMap(({ calls }) => calls.map(([, body]) => body));
  const inner = typeof subject === "number" || subject.subject ? parts : subject.body ? [subject.body] : subject.children;
  for (const node of nodes.filter(({ position }) => position === undefined)) {
    summary.count += 1;
    summary.seconds += secondsOf(node);
    tally(summary.cluster, node.cluster, 1);
    tally(summary.kernel, node.kernel, 1);
  }
  for (const { count, seconds, cluster, kernel } of inner.map(summaryOf).filter((other) => other !== summary)) {
    summary.count += count;
    summary.seconds += seconds;
    cluster.forEach((more, key) => tally(summary.cluster, key, more));
    kernel.forEach((more, key) => tally(summary.kernel, key, more));
  }
  // A function may serve other signatures too, but what is known of it is about this run.
  return typeof subject !== "number" && subject.isIdle ? Object.assign(summary, { seconds: 0, cluster: new Map(), kernel: new Map() }) : summary;
}

/** @param {Map<number, number>} counts @param {number | undefined} key @param {number} more */
function tally(counts, key, more) {
  if (key !== undefined) {
    counts.set(key, (counts.get(key) ?? 0) + more);
  }
}

/** Hues a golden angle apart, so that neighbours differ most. @param {number} number */
function hue(number) {
  return `oklch(0.68 0.14 ${(240 + 137.508 * number) % 360})`;
}

function totalSeconds() {
  return model.kernels.reduce((sum, { seconds }) => sum + seconds, 0);
}

/**
 * One tint if it has one, and otherwise the colours of its largest parts with their shares.
 * @param {Item} item @param {Scheme} scheme @param {number} most The most seconds that any of its siblings takes.
 * @returns {{tint?: string, depth?: number, shares: [string, number][]}}
 */
function coloursOf(item, scheme, most) {
  const summary = summaryOf(item);
  if (scheme === "time") {
    return summary.seconds ? { tint: "#e5482b", depth: 4 + (56 * summary.seconds) / most, shares: [] } : { shares: [] };
  }
  const parts = [...summary[scheme]].sort(([, a], [, b]) => b - a);
  const total = parts.reduce((sum, [, count]) => sum + count, 0);
  return parts.length === 1
    ? { tint: hue(parts[0][0]), depth: 24, shares: [] }
    : { shares: parts.slice(0, 24).map(([number, count]) => [hue(number), count / total]) };
}
