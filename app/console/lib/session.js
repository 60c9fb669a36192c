// Who is using the console, and what their key allows.

import { get, useKey } from "./api.js";

export let caller;

export async function identify(signal) {
  caller = await get("key", {}, signal);
}

export function can(scope) {
  return caller.scopes.includes(scope);
}

/** Reloading drops every picture and name that the page holds. */
export function signOut() {
  useKey(null);
  history.replaceState(null, "", location.pathname);
  location.reload();
}
