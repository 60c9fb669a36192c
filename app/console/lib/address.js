// The page and its settings live after the "#", which no server or proxy sees.

import { query } from "./fields.js";

export function current() {
  const [page, ...rest] = location.hash.slice(2).split("?");
  return { page, params: new URLSearchParams(rest.join("?")) };
}

export function link(page, fields = {}) {
  return `#/${page}?${query(fields)}`.replace(/\?$/, "");
}

/** Note a page's settings for a reload or the back button, unless the user has left. */
export function remember(page, fields) {
  if (current().page === page) history.replaceState(null, "", link(page, fields));
}

/** Show a page afresh, in place of the present one. */
export function replace(page, fields) {
  history.replaceState(null, "", link(page, fields));
  refresh();
}

export function refresh() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
