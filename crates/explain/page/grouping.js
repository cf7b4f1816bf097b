// Shaping the hierarchy so that each level is small enough to read, and to lay out at once.

/** More children than this are grouped by their names, if that suits, and more than the second in any case. */
const [CROWDED, TOO_MANY] = [24, 80];

/** @param {Item} holder @param {Link[]} edges Between the nodes of its body. */
function arrange(holder, edges) {
  /** @param {Item} item @returns {Item[]} */
  const groupsIn = (item) => [item, ...item.own.filter((child) => !child.subject).flatMap(groupsIn)];
  groupsIn(holder).reverse().forEach(tidy);
  lift(edges);
  for (const group of groupsIn(holder)) {
    const { links } = group;
    group.links = [];
    thin(group, links, 1);
  }
  lift(edges);
}

/** Merges scopes that have one child, and sets weights aside. @param {Item} group */
function tidy(group) {
  group.own = group.own.map((child) => {
    const only = !child.subject && !child.isIdle && child.own.length === 1 ? child.own[0] : null;
    return only ? Object.assign(only, { label: `${child.label}/${only.label}`, parent: group }) : child;
  });
  const weights = group.own.filter((child) => child.isWeight);
  group.isWeight ||= group.body === null && weights.length === group.own.length;
  if (!group.isWeight && weights.length > 3) {
    group.own = group.own.filter((child) => !child.isWeight);
    gather(group, weights, "weights and constants").kind = "variable";
  }
}

/** A new child of a group, which takes over these items. @param {Item} group @param {Item[]} items @param {string} label */
function gather(group, items, label) {
  const gathered = Object.assign(new Item(label, "scope", group), { own: items, isWeight: items.every((it) => it.isWeight) });
  items.forEach((item) => (item.parent = gathered));
  return gathered;
}

/** Makes each edge a link between the children of the lowest group that holds both of its ends. @param {Link[]} edges */
function lift(edges) {
  for (const { from, to, ...manner } of edges) {
    const [above, below] = [from, to].map((end) => [end, ...end.ancestors].reverse());
    const depth = above.findIndex((item, at) => item !== below[at]);
    if (depth > 0) {
      above[depth - 1].links.push({ from: above[depth], to: below[depth], ...manner });
    }
  }
}

/**
 * Groups runs of children, by so many words of their names or else where the fewest links cross.
 * @param {Item} group @param {Link[]} links @param {number} words
 */
function thin(group, links, words) {
  const few = (/** @type {Item[]} */ items) => (items.length <= CROWDED && !group.isWeight ? items : []);
  const inputs = few(group.own.filter((child) => child.kind === "input" && !child.isWeight));
  const aside = few(group.own.filter((child) => child.isWeight || child.isIdle));
  const children = group.own.filter((child) => !inputs.includes(child) && !aside.includes(child));
  if (children.length <= CROWDED) {
    return;
  }
  const prefix = (/** @type {Item} */ item) => item.label.split("_", words).join("_");
  let runs = cut(children, (at) => prefix(children[at]) !== prefix(children[at - 1]));
  if (runs.length === 1 && words < 4) {
    return thin(group, links, words + 1);
  }
  const isByName = runs.length > 1 && 3 * runs.length <= children.length && runs.length <= TOO_MANY;
  if (!isByName && children.length <= TOO_MANY) {
    return;
  }
  runs = isByName ? runs : cutAtNarrows(children, links);
  group.own = inputs;
  for (const run of runs) {
    if (run.length === 1) {
      group.own.push(run[0]);
    } else {
      const label = isByName ? `${prefix(run[0])}_…` : `${run[0].label} … ${run[run.length - 1].label}`;
      const inner = Object.assign(gather(group, run, label), { isRange: !isByName });
      thin(inner, links.filter(({ from, to }) => from.parent === inner && to.parent === inner), isByName ? words + 1 : words);
    }
  }
  group.own.push(...aside);
}

/** @param {Item[]} items @param {(at: number) => boolean} startsRun */
function cut(items, startsRun) {
  const starts = [...items.keys()].filter((at) => at === 0 || startsRun(at));
  return starts.map((start, at) => items.slice(start, starts[at + 1]));
}

/** Few links cross between one layer and the next. @param {Item[]} items @param {Link[]} links */
function cutAtNarrows(items, links) {
  const positions = new Map(items.map((item, at) => [item, at]));
  const crossing = new Array(items.length + 1).fill(0);
  for (const { from, to } of links) {
    const [a, b] = [positions.get(from), positions.get(to)];
    if (a !== undefined && b !== undefined) {
      crossing[Math.min(a, b) + 1]++;
      crossing[Math.max(a, b) + 1]--;
    }
  }
  crossing.forEach((change, at) => (crossing[at] = change + (crossing[at - 1] ?? 0)));
  const longest = Math.max(TOO_MANY, Math.ceil(items.length / CROWDED));
  const starts = new Set();
  for (let start = 0; items.length - start > longest; ) {
    const choices = crossing.slice(start + Math.ceil(longest / 2), start + longest + 1);
    start += Math.ceil(longest / 2) + choices.lastIndexOf(choices.reduce((a, b) => Math.min(a, b)));
    starts.add(start);
  }
  return cut(items, (at) => starts.has(at));
}
