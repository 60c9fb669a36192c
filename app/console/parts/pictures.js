// Getting pictures from the user: by choosing, dropping or pasting them, or from the demo's samples.
// A picture is `{file, sum, box, unboxed}`. `sum` tells files apart, and `unboxed` marks a frame in
// which nobody is marked yet.

import { call, get } from "../lib/api.js";
import { imageOf, lazyPicture } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { boxer } from "./boxer.js";
import { button } from "./controls.js";

const PREVIEW_HEIGHT = 400;

let offered;
const detected = new WeakMap();

/** Resolve to the pictures, and the names of the files that are none. */
export async function readPictures(files) {
  const [pictures, unread] = [[], []];
  for (const file of files) {
    const image = await imageOf(file).catch(() => null);
    if (image)
      pictures.push({ file, sum: await checksum(file), box: null, unboxed: isFrame(image) });
    else unread.push(file.name);
  }
  return { pictures, unread };
}

/** Browsers have no SHA on plain HTTP. */
async function checksum(file) {
  let [a, b] = [1, file.size];
  for (const byte of new Uint8Array(await file.arrayBuffer())) {
    a = Math.imul(a ^ byte, 0x01000193);
    b = Math.imul(b ^ (b >>> 15) ^ byte, 0x5bd1e995);
  }
  return [a, b].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

/** People stand upright, so a crop is narrow. A phone's upright photograph is less so, and large. */
function isFrame({ naturalWidth: width, naturalHeight: height }) {
  return width >= height || (width >= 480 && width > 0.55 * height);
}

/** Resolve to the boxes of the people in a frame: none, unless the server has a detector. */
function peopleIn(file) {
  const detect = async () => {
    if ((await get("detector")).obstacle) return [];
    const { people } = await call("POST", "detector", { fields: { image: file } });
    return people.map(({ box }) => box);
  };
  if (!detected.has(file)) detected.set(file, detect());
  return detected.get(file).catch(() => (detected.delete(file), [])); // A box can still be drawn.
}

/** The fields in which the API takes pictures. */
export function pictureFields(pictures) {
  return {
    images: pictures.map(({ file }) => file),
    box: pictures.map(({ box }) => box ?? "").map(String),
  };
}

/** The boxed part of a picture, or all of it. */
function preview({ file, box }) {
  return lazyPicture(async () => {
    const image = await imageOf(file);
    const [x1, y1, x2, y2] = box ?? [0, 0, image.naturalWidth, image.naturalHeight];
    const scale = Math.min(1, PREVIEW_HEIGHT / Math.max(x2 - x1, y2 - y1));
    const [width, height] = [x2 - x1, y2 - y1].map((side) => Math.ceil(scale * side));
    const canvas = h("canvas", { width, height });
    canvas.getContext("2d").drawImage(image, x1, y1, x2 - x1, y2 - y1, 0, 0, width, height);
    return canvas;
  });
}

/** The pictures' previews, and a stage on which the one that is picked can be boxed or removed. */
export function tray(pictures, onChange) {
  const [previews, stage] = [h("div.tray"), h("div.stage")];
  let open;

  function showPreviews() {
    const one = (picture) => {
      const state = { ariaPressed: String(picture === open), onclick: () => pick(picture) };
      const ariaLabel = `Draw a box in ${picture.file.name}`;
      const flag = picture.unboxed && h("span.tag", "No box");
      return h("button.picture", { type: "button", ariaLabel, ...state }, preview(picture), flag);
    };
    fill(previews, pictures.map(one));
  }

  async function pick(picture) {
    open = picture;
    showPreviews();
    if (!picture) return fill(stage);
    const image = await imageOf(picture.file);
    if (open !== picture) return;
    const onBox = (box) => {
      Object.assign(picture, { box, unboxed: false });
      showPreviews();
      onChange();
    };
    const finish = (act) => () => {
      previews.children[pictures.indexOf(picture)].focus({ preventScroll: true });
      act?.();
      pick(pictures.find((one) => one.unboxed));
      if (act) onChange();
    };
    const whole = finish(() => Object.assign(picture, { box: null, unboxed: false }));
    const remove = finish(() => pictures.splice(pictures.indexOf(picture), 1));
    const actions = h(
      "div.actions",
      pictures.length > 1 && button("Remove", remove, { kind: "quiet" }),
      button("Use all of it", whole, { kind: "quiet" }),
      button("Done", finish()),
    );
    const advice = h("span", "Drag a box, or tap the person");
    const people = isFrame(image) ? peopleIn(picture.file) : Promise.resolve([]);
    people.then(({ length }) => {
      const found = length > 1 ? `${length} people` : "one person";
      if (length) fill(advice, `Found ${found}. Pick one, or drag a box`);
    });
    const title = h(
      "div",
      h("h3", "Mark the person"),
      h("small", named(picture.file.name), " · ", advice),
    );
    fill(stage, h("header", title, actions), boxer(image, picture.box, onBox, people));
  }

  pick(
    pictures.find((one) => one.unboxed) ??
      (pictures.length === 1 && pictures[0].box && pictures[0]),
  );
  return { previews, stage, first: () => preview(pictures[0]) };
}

export function dropZone(title, advice, onFiles) {
  const onchange = ({ target }) => {
    if (target.files.length) onFiles([...target.files]);
    target.value = "";
  };
  const accept = "image/jpeg,image/png,image/webp,image/bmp";
  const input = h("input.unseen", { type: "file", accept, multiple: true, onchange });
  return h("label.drop", icon("upload"), h("strong", title), h("span", advice), input);
}

/** Take the files that are dropped or pasted anywhere in `area`, until the signal. */
export function receiveFiles(area, onFiles, signal) {
  const on = (type, handle) => area.addEventListener(type, handle, { signal });
  const take = ({ files }) => {
    area.classList.remove("dragging");
    if (files.length) onFiles([...files]);
  };
  on("paste", (event) => take(event.clipboardData));
  on("drop", (event) => take(event.dataTransfer));
  on("dragover", () => area.classList.add("dragging"));
  on("dragleave", () => area.classList.remove("dragging"));
}

/** It stays empty unless the server is the demo. */
export function samples(onPick) {
  const shelf = h("div.samples");
  offered ??= fetch("console/samples.json")
    .then((reply) => reply.json())
    .catch(() => []);
  const sample = async ({ title, camera, png }) => {
    const file = new File(
      [Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))],
      `${title}.png`,
    );
    return h(
      "button",
      { type: "button", onclick: () => onPick([file], camera) },
      await imageOf(file),
      title,
    );
  };
  offered.then(async (all) => {
    if (all.length) fill(shelf, h("h3", "Or try one of these"), await Promise.all(all.map(sample)));
  });
  return shelf;
}
