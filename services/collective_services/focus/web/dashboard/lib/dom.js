// All of the page is built here, from elements and text nodes, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "rect"]);
const HANDLERS = ["onclick", "onsubmit", "onchange", "oninput", "onkeydown"];

/**
 * h("a.link", {href}, "text", [more]). The attributes are optional; false, null and "" are skipped.
 * `key` says what an element stands for: `update` never turns it into one with another key.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "key" || HANDLERS.includes(name)) element[name] = value;
    else if (value === "" || isShown(value)) element.setAttribute(name, value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

/** Gives `parent` new content, touching only what differs, so that focus and selection survive. */
export function update(parent, content) {
  const focused = document.activeElement;
  updateChildren(parent, nodes([content]));
  // An element that is moved loses the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

function updateChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const pairs = wanted.map((node) => [unused.get(identity(node))?.shift() ?? node, node]);
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [kept, node] of pairs) {
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept, next);
    if (kept === node) continue;
    if (node instanceof Element) updateElement(kept, node);
    else if (kept.data !== node.data) kept.data = node.data;
  }
}

function updateElement(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const handler of HANDLERS) old[handler] = wanted[handler];
  updateChildren(old, [...wanted.childNodes]);
}

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter(isShown)
    .map((child) => (child instanceof Node ? child : new Text(child)));
