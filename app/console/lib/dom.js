// Building elements. A string always becomes a text node, so no name can become markup.

const CONTROLS = "a, button, input, select, summary";

/** `h("a.big", {href}, "text")`. Properties and children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [name, value] of Object.entries(properties).filter(([, one]) => present(one))) {
    if (name === "style") Object.assign(element.style, value);
    else if (name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

/**
 * Replace an element's children. Those that stay are not disturbed. If the focus goes with one,
 * it passes to the control that has taken its place.
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const controls = () => [...element.querySelectorAll(CONTROLS)];
  const place = element.contains(focused) ? controls().indexOf(focused) : -1;
  const asNode = (one) => (one instanceof Node ? one : new Text(one));
  const nodes = new Set(children.flat(Infinity).filter(present).map(asNode));
  for (const old of [...element.childNodes]) if (!nodes.has(old)) old.remove();
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  if (place < 0 || document.activeElement === focused) return;
  const heir = focused.isConnected ? focused : (controls()[place] ?? controls().at(-1));
  heir?.focus({ preventScroll: true });
}

/** Fill an element unless it would look the same, which keeps what is selected or scrolled. */
export function patch(element, ...children) {
  const made = element.cloneNode();
  fill(made, children);
  if (!made.isEqualNode(element)) fill(element, [...made.childNodes]);
}

/** A user's name for something, kept from turning the direction of the text around it. */
export function named(name) {
  return h("bdi", name);
}

/** A message in which commands stand between backticks. */
export function withCode(text) {
  return text.split("`").map((part, position) => (position % 2 ? h("code", part) : part));
}

function present(value) {
  return value !== null && value !== undefined && value !== false;
}
