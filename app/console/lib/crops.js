// Pictures, loaded a few at a time and only while near the screen. Crops need the key, so they
// are fetched.

import { get } from "./api.js";
import { h } from "./dom.js";

const AT_ONCE = 4; // A browser has six connections to a server; the rest are for the user's actions.
const KEPT = 500;

const files = new Map();
const loaders = new WeakMap();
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

/** A frame for the element that `load` resolves to. "settled" bubbles up when that has ended. */
export function lazyPicture(load) {
  const frame = h("span.crop");
  loaders.set(frame, load);
  nearScreen.observe(frame);
  return frame;
}

/** A sighting's picture. */
export function crop(id) {
  return served(`sightings/${id}/crop`);
}

export function served(route) {
  return lazyPicture(async () => {
    if (!files.has(route)) files.set(route, get(route));
    if (files.size > KEPT) files.delete(files.keys().next().value);
    const file = files.get(route);
    file.catch(() => files.delete(route));
    return imageOf(await file);
  });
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
  running += 1;
  try {
    frame.append(await loaders.get(frame)());
  } catch {
    frame.classList.add("missing");
  }
  frame.dispatchEvent(new Event("settled", { bubbles: true }));
  running -= 1;
  loadWaiting();
}
