// Getting pictures from the user: by choosing, dropping or pasting them, or from the demo's samples.

import { imageOf } from "../lib/crops.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

let offered;

export function fileInput(onFiles, multiple = false) {
  const onchange = ({ target }) => {
    if (target.files.length) onFiles([...target.files]);
    target.value = "";
  };
  const accept = "image/jpeg,image/png,image/webp,image/bmp";
  return h("input.unseen", { type: "file", accept, multiple, onchange });
}

export function dropZone(title, advice, input) {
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
      { type: "button", onclick: () => onPick(file, camera) },
      await imageOf(file),
      title,
    );
  };
  offered.then(async (all) => {
    if (all.length) fill(shelf, h("h3", "Or try one of these"), await Promise.all(all.map(sample)));
  });
  return shelf;
}
