// Making elements. A model's text only ever becomes a text node or the value of an attribute.

/** @typedef {Record<string, string | number>} Attributes @typedef {Node | string} Content */

/** Each within a square of 14. @type {Record<Kind, string>} */
const ICONS = {
  scope: "M1.5 3h4l1.3 1.7h5.7v7h-11z",
  function: "M10.5 2C7 1 7.5 4 7 7s0 6-3.5 5M4.5 6h5.5",
  loop: "M12 7a5 5 0 1 1-1.6-3.7M10.8 1v2.6H8.2",
  branch: "M7 1.5v4.5l-4 3v3.5M7 6l4 3v3.5",
  input: "M7 1.5v7M4 5.5l3 3 3-3M2 9.5v3h10v-3",
  constant: "M3 3h8v8H3z",
  variable: "M2.5 3.5c0-2.5 9-2.5 9 0s-9 2.5-9 0v7c0 2.5 9 2.5 9 0v-7",
  product: "M2 2h10v10H2zM2 7h10M7 2v10",
  op: "M7 3a4 4 0 1 0 .01 0z",
};

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content[]} children */
function filled(element, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  children.forEach((child) => element.append(child));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} children */
function html(tag, attributes = {}, children = []) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} children */
function svg(tag, attributes = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Kind} kind @param {Attributes} attributes */
function icon(kind, attributes = {}) {
  return svg("svg", { class: "icon", width: 14, height: 14, "aria-hidden": "true", ...attributes }, [
    svg("path", { d: ICONS[kind] }),
  ]);
}

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
