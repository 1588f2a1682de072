// Builds elements, and brings the page up to date with them. A string always becomes a text node, never markup.

/** @typedef {Record<string, string | boolean | undefined>} Attributes */

/**
 * @param {string} tag
 * @param {string | Attributes} attributes A string is short for the classes. False and undefined leave an attribute out.
 * @param {...Child} children
 */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/** @type {(child: Child) => Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element's children look like new ones, and keeps the nodes that it has where it can.
 * So an update takes away neither the focus, nor selected text, nor a scroll position.
 * Nodes are paired by their tag with their id or data-key, and otherwise in order.
 * @param {Element} parent
 * @param {Child} children
 */
export function update(parent, children) {
  const unpaired = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodesOf(children).map((next) => {
    const kept = unpaired.get(identity(next))?.pop();
    return kept ? updateNode(kept, next) : next;
  });
  for (const node of [...unpaired.values()].flat()) node.remove();

  const focused = document.activeElement;
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
  // A node that has been moved has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const identity = (node) => (node instanceof HTMLElement ? `${node.tagName} ${node.id} ${node.dataset.key}` : node.nodeName);

/**
 * @param {Node} node
 * @param {Node} next
 */
function updateNode(node, next) {
  if (!(node instanceof Element && next instanceof Element)) {
    if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
    return node;
  }
  const value = isField(next) ? next.value : "";
  if (!node.isEqualNode(next)) {
    copyAttributes(node, next);
    update(node, [...next.childNodes]);
  }
  if (isField(node) && node.value !== value) node.value = value;
  return node;
}

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement | HTMLSelectElement}
 */
export const isField = (element) => element instanceof HTMLInputElement || element instanceof HTMLSelectElement;

/**
 * @param {Element} element
 * @param {Element} from
 */
function copyAttributes(element, from) {
  for (const name of element.getAttributeNames()) {
    if (!from.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}
