// The model as `src/page.rs` describes it, and what follows from that alone.

/**
 * @typedef {object} Model
 * @property {string} title
 * @property {string[]} remarks
 * @property {ModelBody[]} bodies The graph, and then its functions.
 * @property {number[]} outputs The nodes of the graph that the run fetches.
 * @property {number[]} clusters The size of each.
 * @property {Kernel[]} kernels
 *
 * @typedef {{name: string, nodes: ModelNode[]}} ModelBody
 * @typedef {[body: number, node: number]} Place
 * @typedef {{text: string, nodes: Place[], seconds: number, declined: ?string}} Kernel
 * @typedef {{low: number, high: number, mean: number, deviation: number, others: number, bins: number[]}} Histogram
 *
 * @typedef {object} ModelNode
 * @property {string} name
 * @property {string} op
 * @property {string} device
 * @property {[node: number, port: number][]} inputs A control input has the port -1.
 * @property {Record<string, string>} attrs
 * @property {string[]} types Of its outputs.
 * @property {[attr: string, body: number][]} calls
 * @property {number} [position] Of a function's argument.
 * @property {number} [cluster]
 * @property {string} [outside] Why it is in no cluster.
 * @property {number} [kernel]
 * @property {Histogram} [histogram]
 *
 * @typedef {"scope" | "function" | "loop" | "branch" | "input" | "constant" | "variable" | "product" | "op"} Kind
 */

/** @type {Model} */
let model;

/** @type {[Kind, RegExp][]} */
const KINDS = [
  ["loop", /^(Stateless)?While$|^For$|^(Ref)?(Enter|Exit|NextIteration)$|^LoopCond$/],
  ["branch", /^(Stateless)?(If|Case)$|^(Ref)?(Switch|Merge)$/],
  ["input", /^Placeholder|^argument$/],
  ["constant", /^Const$/],
  ["variable", /^Var(HandleOp|iable)|VariableOp$|^Assign/],
  ["product", /MatMul|Conv[23]?[dD]|^Einsum$/],
];

/** @param {ModelNode} node @returns {Kind} */
function kindOf(node) {
  return KINDS.find(([, ops]) => ops.test(node.op))?.[0] ?? (node.calls.length ? "function" : "op");
}

/**
 * Which nodes only supply weights. They would outnumber the rest, so the graph leaves them out until they are asked for.
 * @param {ModelBody} body
 */
function weightsOf({ nodes }) {
  const isWeight = nodes.map(
    ({ op, types }) => /^(Const|VarHandleOp|Variable(V2)?)$/.test(op) || (op === "argument" && types[0] === "resource"),
  );
  // Files are nearly always in order, and two sweeps serve those that are not.
  for (let sweep = 0; sweep < 2; sweep++) {
    nodes.forEach(({ op, inputs, attrs }, index) => {
      const data = inputs.filter(([, port]) => port >= 0);
      const passesOn = op === "Identity" || op === "ReadVariableOp" || attrs.is_constant === "true";
      isWeight[index] ||= passesOn && data.length > 0 && isWeight[data[0][0]];
    });
  }
  return isWeight;
}

/** The nodes of the graph itself that the run needs, or null if it is of the whole graph. */
function neededNodes() {
  const needed = new Set(model.outputs);
  needed.forEach((index) => model.bodies[0].nodes[index].inputs.forEach(([source]) => needed.add(source)));
  return needed.size ? needed : null;
}

/** @param {Place} place */
function nodeAt([body, index]) {
  return model.bodies[body].nodes[index];
}

/** The node that a kernel's time is put down to. @param {Kernel} kernel @returns {Place | undefined} */
function mainPlaceOf({ nodes }) {
  return nodes.find((place) => kindOf(nodeAt(place)) === "product") ?? nodes.at(-1);
}

/** @param {ModelNode} node */
function secondsOf(node) {
  const kernel = node.kernel === undefined ? null : model.kernels[node.kernel];
  const main = kernel?.seconds ? mainPlaceOf(kernel) : null;
  return kernel && main && nodeAt(main) === node ? kernel.seconds : 0;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}
