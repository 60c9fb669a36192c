// The page and its settings live after the "#", which no server or proxy sees.

/** Named values as a query or a form. A list repeats its name, and a lone blank is left out. */
export function encode(fields, target = new URLSearchParams()) {
  for (const [name, values] of Object.entries(fields)) {
    if ((values ?? "") !== "") for (const value of [values].flat()) target.append(name, value);
  }
  return target;
}

export function current() {
  const [page, ...rest] = location.hash.slice(2).split("?");
  return { page, params: new URLSearchParams(rest.join("?")) };
}

export function link(page, fields = {}) {
  return `#/${page}?${encode(fields)}`.replace(/\?$/, "");
}

/** Mark this entry of the tab's history as one key's. If it is another's, start afresh. */
export function claim(key) {
  const foreign = history.state && history.state.key !== key;
  history.replaceState({ key }, "", foreign ? location.pathname : location.href);
}

/** Note a page's settings for a reload or the back button, unless the user has left. */
export function remember(page, fields) {
  if (current().page === page) history.replaceState(history.state, "", link(page, fields));
}

/** Show a page afresh, in place of the present one. */
export function replace(page, fields) {
  history.replaceState(history.state, "", link(page, fields));
  refresh();
}

export function refresh() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
