// Searching, by the rules of `src/query.rs`. Text that is no condition looks in names and ops.

const HEAD = /(?:^|,)\s*(op|name|function|device|attr\.[^\s=!~,]+)\s*(!?)([=~])/g;

/** Throws if a pattern is malformed. @param {string} text @returns {Place[]} */
function search(text) {
  const conditions = conditionsIn(text);
  return model.bodies.flatMap((body, number) =>
    body.nodes.flatMap((node, index) => {
      const isFound = node.position === undefined && conditions.every((holds) => holds(node, body.name));
      return isFound ? [/** @type {Place} */ ([number, index])] : [];
    }),
  );
}

/** @param {string} text @returns {((node: ModelNode, body: string) => boolean)[]} */
function conditionsIn(text) {
  const heads = [...text.matchAll(HEAD)];
  if (heads[0]?.index !== 0) {
    return [({ name, op }) => `${name}\n${op}`.toLowerCase().includes(text.toLowerCase())];
  }
  return heads.map(({ 0: head, 1: field, 2: not, 3: relation, index }, at) => {
    const wanted = text.slice(index + head.length, heads[at + 1]?.index).trim();
    const [pattern, attr] = [relation === "~" ? new RegExp(wanted) : null, field.slice("attr.".length)];
    return ({ op, name, device, attrs }, body) => {
      const own = new Map(Object.entries({ op, name, device, function: body })).get(field);
      if (own === undefined && !Object.hasOwn(attrs, attr)) {
        return false;
      }
      const isEqual = own === undefined ? isSameValue(attrs[attr], wanted) : own === wanted;
      return (pattern ? pattern.test(own ?? attrs[attr]) : isEqual) !== (not === "!");
    };
  });
}

/** @param {string} text @param {string} wanted */
function isSameValue(text, wanted) {
  const bare = (/** @type {string} */ list) => list.replace(/^[[\]]+|[[\]]+$| /g, "");
  if (text === "true" || text === "false") {
    return text === wanted.toLowerCase();
  }
  return text.startsWith("[") ? bare(text) === bare(wanted) : text === wanted || Number(text || NaN) === Number(wanted || NaN);
}
