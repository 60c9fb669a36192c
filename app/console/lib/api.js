// Calls to the public API. Addresses are relative, so a proxy may serve it all under a prefix.

import { form, query } from "./fields.js";

const STORED = "resight-key";
let keyRefused;

/** A refusal, with the server's own account of it. The status is 0 if no reply came. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Keep a key until the tab closes, or with null forget it. */
export function useKey(key) {
  if (key) sessionStorage.setItem(STORED, key);
  else sessionStorage.removeItem(STORED);
}

export function whenKeyRefused(handler) {
  keyRefused = handler;
}

/** A template tag that encodes each name in a path. */
export function path(parts, ...names) {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

export function get(route, params, signal) {
  return call("GET", route, { params, signal });
}

/** Resolve to the reply's JSON or file, or reject with a `Problem`. */
export async function call(method, route, { params = {}, json, fields, signal } = {}) {
  const key = sessionStorage.getItem(STORED);
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const body = fields ? form(fields) : JSON.stringify(json);
  const options = { method, headers, body, signal, cache: "no-store" };
  const reply = await fetch(`v1/${route}?${query(params)}`, options).catch(() => {
    throw new Problem(0, "the server cannot be reached; check that it is running");
  });
  if (reply.status === 204) return null;
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  const content = await (isJson ? reply.json() : reply.blob());
  if (reply.ok) return content;
  if (reply.status === 401) {
    useKey(null);
    keyRefused(Boolean(key));
  }
  throw new Problem(reply.status, content.detail ?? `the server replied ${reply.status}`);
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
