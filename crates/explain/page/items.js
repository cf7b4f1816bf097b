// The hierarchy that the tree and the graph both show: scopes, nodes, and a function's body within each call of it.

/** @typedef {{from: Item, to: Item, isControl: boolean, isBack?: boolean}} Link */

/** The scope of the nodes that the run does not need, such as those that save and restore. */
const IDLE = "the rest of the graph";

class Item {
  /** @param {string} label @param {Kind} kind @param {?Item} parent */
  constructor(label, kind, parent) {
    this.label = label;
    this.kind = kind;
    this.parent = parent;
    this.isOpen = false;
    this.isWeight = false;
    /** Whether it holds what the run does not need. */
    this.isIdle = false;
    /** Whether it stands for a range of its parent's children, and no scope. */
    this.isRange = false;
    /** @type {?{call: Call, index: number, node: ModelNode}} */
    this.subject = null;
    /** Between its children. @type {Link[]} */
    this.links = [];
    /** @type {Item[]} */
    this.own = [];
    /** The function whose body it holds, which is made when first looked at. @type {?number} */
    this.body = null;
    /** @type {?Call} */
    this.call = null;
    parent?.adopt(this);
  }

  /** @param {Item} child */
  adopt(child) {
    this.own.push(child);
  }

  get isGroup() {
    return this.body !== null || this.own.length > 0;
  }

  get children() {
    if (this.body !== null) {
      this.call ??= new Call(this.body, this);
    }
    return this.own;
  }

  /** From its parent outwards. @returns {Item[]} */
  get ancestors() {
    return this.parent ? [this.parent, ...this.parent.ancestors] : [];
  }
}

/** The items of one body, within the item that holds it. */
class Call {
  /** @param {number} number @param {Item} holder */
  constructor(number, holder) {
    const body = model.bodies[number];
    const [isWeight, needed] = [weightsOf(body), number === 0 ? neededNodes() : null];
    /** @type {Map<string, Item>} */
    const scopes = new Map();
    /** @param {string} path @returns {Item} */
    const scopeAbove = (path) => {
      const above = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
      if (above && !scopes.has(above)) {
        scopes.set(above, new Item(above.slice(above.lastIndexOf("/") + 1), "scope", scopeAbove(above)));
      }
      return scopes.get(above) ?? holder;
    };
    this.number = number;
    this.holder = holder;
    /** By node. @type {Item[]} */
    this.items = [];
    // Arguments come first. A name of thousands of parts is cut short, as every walk up the hierarchy recurses.
    const order = [...body.nodes.keys()].sort((a, b) => Number("position" in body.nodes[b]) - Number("position" in body.nodes[a]));
    for (const index of order) {
      const node = body.nodes[index];
      const name = needed?.has(index) === false ? `${IDLE}/${node.name}` : node.name;
      const path = name.split("/", 40).join("/");
      const item = new Item(name.slice(path.lastIndexOf("/") + 1), kindOf(node), scopeAbove(path));
      this.items[index] = Object.assign(item, { subject: { call: this, index, node }, isWeight: isWeight[index] });
      for (const [attr, callee] of node.calls) {
        (node.calls.length > 1 ? new Item(attr, "function", item) : item).body = callee;
      }
    }
    this.items.filter((item) => item.subject?.node.op === "LoopCond").forEach(({ parent }) => {
      if (parent?.kind === "scope") {
        parent.kind = "loop";
      }
    });
    const edges = body.nodes.flatMap(({ inputs }, index) =>
      inputs.map(([source, port]) => {
        const isBack = body.nodes[source].op.endsWith("NextIteration");
        return { from: this.items[source], to: this.items[index], isControl: port < 0, isBack };
      }),
    );
    Object.assign(scopes.get(IDLE) ?? {}, { isIdle: true });
    arrange(holder, edges.filter(({ from, isControl }) => !(isControl && from.isWeight)));
  }
}

/** The item of a node, within a call of its function that the run makes, if it does. @param {Item} root @param {Place} place */
function itemAt(root, [body, index]) {
  const opened = (/** @type {Item} */ holder) => (holder.children, /** @type {Call} */ (holder.call));
  for (const needed of [neededNodes(), null]) {
    /** The call of each body that has been reached. @type {Map<number, () => Item>} */
    const holders = new Map([[0, () => root]]);
    for (const [number, holder] of holders) {
      if (number === body) {
        return opened(holder()).items[index];
      }
      model.bodies[number].nodes.forEach(({ calls }, caller) =>
        calls.forEach(([, callee], at) => {
          if (!holders.has(callee) && (number > 0 || needed?.has(caller) !== false)) {
            const item = () => opened(holder()).items[caller];
            holders.set(callee, () => (calls.length > 1 ? item().own[at] : item()));
          }
        }),
      );
    }
  }
  const uncalled = root.own.find((item) => item.body === body && !item.subject);
  return opened(uncalled ?? Object.assign(new Item(model.bodies[body].name, "function", root), { body })).items[index];
}

/** What feeds an item's node. An argument is fed by an input of the call. @param {Item} item @returns {[Item, number][]} */
function producersOf({ subject }) {
  if (subject?.node.position === undefined) {
    return subject?.node.inputs.map(([source, port]) => [subject.call.items[source], port]) ?? [];
  }
  const { holder, number } = subject.call;
  const caller = holder.subject ? holder : holder.parent;
  const given = caller ? producersOf(caller).filter(([, port]) => port >= 0) : [];
  // A branch takes all but the first input, so arguments line up with inputs at the end.
  const count = model.bodies[number].nodes.filter((node) => node.position !== undefined).length;
  const source = given[given.length - count + subject.node.position];
  return source ? [source] : [];
}

/** @param {Item} item */
function consumersOf({ subject }) {
  return subject?.call.items.filter((item) => item.subject?.node.inputs.some(([source]) => source === subject.index)) ?? [];
}
