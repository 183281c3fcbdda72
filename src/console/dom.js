// Pages describe what they show, and `render` changes the document to match, so that focus, scroll and half-typed
// input outlast a live update. A string only ever becomes a text node or an attribute's value: nothing parses HTML.
/** @import {Field} from "./form.js" */

/** @typedef {{[name: string]: string | number | boolean | null | undefined | ((event: Event) => unknown)}} Attributes */
/** @typedef {{tag: string, attributes: Attributes, children: View[], field?: Field}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | Views} View */
/** @typedef {{[index: number]: View, length: number, flat: unknown}} Views */

const SVG_TAGS = new Set(["svg", "path", "g", "circle", "text"]);

/** @type {WeakMap<Node, Tag>} */
const drawn = new WeakMap();

/**
 * `selector` is a tag and its classes, as in "button.primary". The attribute `key` ties an element to one item of a list.
 * @param {string} selector @param {Attributes} [attributes] @param {View[]} children
 * @returns {Tag}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  const className = [...classes, attributes.class].filter(Boolean).join(" ");
  return { tag, attributes: { ...attributes, class: className || null }, children };
}

/** @param {View} view @returns {(Tag | string)[]} */
function flatten(view) {
  if (Array.isArray(view)) return view.flatMap(flatten);
  if (typeof view === "number") return [String(view)];
  return view ? [/** @type {Tag | string} */ (view)] : [];
}

/** @param {HTMLElement | SVGElement} element @param {string} name @param {Attributes[string]} value */
function setAttribute(element, name, value) {
  if (name === "key") return;
  if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
  // The content security policy allows a style through the object model only.
  else if (name === "style") element.style.cssText = String(value ?? "");
  // The attribute no longer counts once the user has chosen.
  else if (name === "selected") Reflect.set(element, name, Boolean(value));
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/** @param {Tag | string} view */
function create(view) {
  if (typeof view === "string") return document.createTextNode(view);
  if (SVG_TAGS.has(view.tag)) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

/** @param {Node} node @param {Tag | string} view */
function update(node, view) {
  if (typeof view === "string") {
    if (node.nodeValue !== view) node.nodeValue = view;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const before = drawn.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...view.attributes })) {
    if (before[name] !== view.attributes[name]) setAttribute(element, name, view.attributes[name]);
  }
  drawn.set(node, view);
  render(element, view.children);
}

/** @param {Tag | string | undefined} view */
function identity(view) {
  return typeof view === "object" ? `${view.tag} ${view.attributes.key ?? ""}` : "";
}

/** @param {Element} parent @param {View} view */
export function render(parent, view) {
  const unused = Map.groupBy(parent.childNodes, (node) => identity(drawn.get(node)));
  const nodes = flatten(view).map((child) => {
    const node = unused.get(identity(child))?.shift() ?? create(child);
    update(node, child);
    return node;
  });
  // Moving an element takes its focus away, so those that go are removed first.
  for (const node of [...unused.values()].flat()) node.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** @param {string} id */
export function elementById(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
