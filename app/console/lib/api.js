// Calls to the public API, and the key that they carry. Addresses are relative, so a proxy may
// serve it all under a prefix.

import { encode } from "./address.js";

const [KEY, REFUSED] = ["resight-key", "resight-refused"];
const PATIENCE_MS = 60_000;

/** The name and scopes of the key in use. */
export let caller;

/** A refusal, with the server's own account of it. The status is 0 if no reply came. */
export class Problem extends Error {
  constructor(status, detail, { tracks = [], answer } = {}) {
    super(detail);
    Object.assign(this, { status, tracks, answer });
  }
}

/** For `catch`, where something that is no longer there is no failure. */
export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

export async function identify(signal) {
  caller = await get("key", {}, signal);
}

export function can(scope) {
  return caller.scopes.includes(scope);
}

/** Keep a key until the tab closes. */
export function useKey(key) {
  sessionStorage.setItem(KEY, key);
}

/** Reloading drops every picture, name and answer that the page holds. */
export function signOut() {
  sessionStorage.clear();
  if (history.state) history.replaceState(null, "", location.pathname);
  location.reload();
}

/** Whether the last key was refused. It says so once. */
export function wasRefused() {
  const refused = sessionStorage.getItem(REFUSED);
  sessionStorage.removeItem(REFUSED);
  return Boolean(refused);
}

/** A template tag that encodes each name in a path. */
export function path(parts, ...names) {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

export function get(route, params, signal) {
  const signals = [AbortSignal.timeout(PATIENCE_MS), signal ?? []].flat();
  return call("GET", route, { params, signal: AbortSignal.any(signals) });
}

/** Resolve to the reply's JSON, file or stream, or reject with a `Problem`. */
export async function call(method, route, { params = {}, json, fields, signal } = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const body = fields ? encode(fields, new FormData()) : JSON.stringify(json);
  const options = { method, headers, body, signal, cache: "no-store" };
  const lost = ({ name }) => {
    const cause = name === "TimeoutError" ? "is not answering" : "cannot be reached";
    throw new Problem(0, `the server ${cause}; check that it is running`);
  };
  const reply = await fetch(`v1/${route}?${encode(params)}`, options).catch(lost);
  if (reply.status === 204) return null;
  const type = reply.headers.get("Content-Type");
  if (type?.startsWith("text/event-stream")) return reply.body;
  const isJson = type?.includes("json");
  const content = await (isJson ? reply.json() : reply.blob()).catch(lost);
  if (reply.ok) return content;
  if (reply.status === 401 && (key || caller)) {
    signOut();
    if (key || caller.name) sessionStorage.setItem(REFUSED, "yes");
    await new Promise(() => {}); // Nothing more happens on this page.
  }
  const detail = content.detail ?? `the server replied with error ${reply.status}`;
  throw new Problem(reply.status, detail, content);
}

/** Each call of the result ends the request that had the previous call's signal. */
export function latestOnly(pageSignal) {
  let last;
  return () => {
    last?.abort();
    last = new AbortController();
    return AbortSignal.any([pageSignal, last.signal]);
  };
}
