// Building elements. A string always becomes a text node, so no name can become markup.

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

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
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
