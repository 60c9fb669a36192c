// Marking one person in a frame. A box is [x1, y1, x2, y2] in the picture's own pixels.

import { h } from "../lib/dom.js";

const SMALLEST_DRAG = 6;
const KEY_STEPS = 50;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** People stand upright, so a picture that is wider than it is tall is more than one person. */
export function isFrame(image) {
  return image.naturalWidth > image.naturalHeight;
}

/** A copy of the boxed part of a picture, or of all of it. */
export function cutOut(image, box) {
  const [x1, y1, x2, y2] = box ?? [0, 0, image.naturalWidth, image.naturalHeight];
  const canvas = h("canvas", { width: x2 - x1, height: y2 - y1 });
  canvas.getContext("2d").drawImage(image, -x1, -y1);
  return h("span.crop", canvas);
}

export function boxer(image, box, onBox) {
  const size = [image.naturalWidth, image.naturalHeight];
  const outline = h("div.outline");
  const clamp = (value, axis) => Math.round(Math.min(Math.max(value, 0), size[axis % 2]));
  const usable = ([x1, y1, x2, y2]) => x2 > x1 && y2 > y1;
  let start;

  function draw(corners) {
    outline.hidden = !corners;
    if (!corners) return;
    const [x1, y1, x2, y2] = corners.map((value, axis) => (100 * value) / size[axis % 2]);
    outline.style.inset = `${y1}% ${100 - x2}% ${100 - y2}% ${x1}%`;
  }

  function dragged(event) {
    const { left, top, width, height } = stage.getBoundingClientRect();
    const ends = (name) => [start[name], event[name]].sort((a, b) => a - b);
    const [x1, x2] = ends("clientX").map((x) => clamp(((x - left) / width) * size[0], 0));
    const [y1, y2] = ends("clientY").map((y) => clamp(((y - top) / height) * size[1], 1));
    return [x1, y1, x2, y2];
  }

  function onpointerdown(event) {
    if (event.button !== 0) return;
    start = event;
    stage.setPointerCapture(event.pointerId);
  }

  function onpointerup(event) {
    if (!start) return;
    const far = (name) => Math.abs(event[name] - start[name]) >= SMALLEST_DRAG;
    const corners = dragged(event);
    if (far("clientX") && far("clientY") && usable(corners)) onBox((box = corners));
  }

  function onlostpointercapture() {
    start = null;
    draw(box);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && box) onBox(box);
    const step = ARROWS[event.key];
    if (!step) return;
    event.preventDefault();
    const from = box ?? [0.45, 0.25, 0.55, 0.75].map((share, axis) => share * size[axis % 2]);
    const moved = from.map((value, axis) => {
      const held = event.shiftKey && axis < 2;
      return clamp(value + (held ? 0 : (step[axis % 2] * size[axis % 2]) / KEY_STEPS), axis);
    });
    if (usable(moved)) draw((box = moved));
  }

  const stage = h(
    "div.boxer",
    {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Frame. Arrows move the box, Shift and arrows resize it, and Enter uses it.",
      style: { width: `min(100%, ${size[0] / size[1]} * var(--frame-height))` },
      onpointermove: (event) => start && draw(dragged(event)),
      onpointerdown,
      onpointerup,
      onlostpointercapture,
      onkeydown,
    },
    image,
    outline,
  );
  draw(box);
  return stage;
}
