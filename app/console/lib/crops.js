// Crops need the key, so they are fetched: a few at a time, and only while near the screen.

import { get } from "./api.js";
import { h } from "./dom.js";

const AT_ONCE = 4; // A browser has six connections to a server; the rest are for the user's actions.
const KEPT = 500;

const files = new Map();
const ids = new WeakMap();
const waiting = new Set();
let running = 0;

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) waiting.add(target);
      else waiting.delete(target);
    }
    loadWaiting();
  },
  { rootMargin: "400px", scrollMargin: "400px" },
);

/** A sighting's picture. */
export function crop(id) {
  const frame = h("span.crop");
  ids.set(frame, id);
  nearScreen.observe(frame);
  return frame;
}

/** An image element for a file. It rejects if the browser cannot read the file. */
export function imageOf(file) {
  const src = URL.createObjectURL(file);
  return new Promise((resolve, reject) => {
    const image = h("img", { alt: "", onload: () => resolve(image), onerror: reject, src });
  }).finally(() => URL.revokeObjectURL(src));
}

export function forgetCrops() {
  files.clear();
  waiting.clear();
  nearScreen.disconnect();
}

function loadWaiting() {
  for (const frame of waiting) {
    if (running === AT_ONCE) return;
    waiting.delete(frame);
    nearScreen.unobserve(frame);
    load(frame);
  }
}

async function load(frame) {
  const id = ids.get(frame);
  running += 1;
  if (!files.has(id)) files.set(id, get(`sightings/${id}/crop`));
  if (files.size > KEPT) files.delete(files.keys().next().value);
  try {
    frame.append(await imageOf(await files.get(id)));
  } catch {
    files.delete(id);
    frame.classList.add("missing");
  }
  running -= 1;
  loadWaiting();
}
