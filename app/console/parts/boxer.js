// Marking one person in a frame. A box is [x1, y1, x2, y2] in the picture's own pixels.
// A mouse drags one out, and a tap places one. Either can then move it or pull its corners.
// A finger that starts anywhere else scrolls the page.

import { h } from "../lib/dom.js";

const SMALLEST_DRAG = 6;
const KEY_STEPS = 50;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** Which of the box's four numbers each handle pulls. */
const CORNERS = { nw: [0, 1], ne: [2, 1], sw: [0, 3], se: [2, 3] };

/** `people` resolves to the boxes that a detector found, each of which a tap picks. */
export function boxer(image, box, onBox, people) {
  const size = [image.naturalWidth, image.naturalHeight];
  const handles = new Map(
    Object.entries(CORNERS).map(([name, sides]) => [h(`span.${name}`), sides]),
  );
  const outline = h("div.outline", [...handles.keys()]);
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const offered = new Map();
  let [start, given] = [null, box];

  function give() {
    if (String(box) !== String(given)) onBox((given = box));
  }

  function tidy(corners) {
    const [a, b, c, d] = corners.map((value, side) => Math.round(clamp(value, 0, size[side % 2])));
    return a !== c && b !== d && [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
  }

  function moved(from, by) {
    const step = (axis) => clamp(by[axis], -from[axis], size[axis] - from[axis + 2]);
    return tidy(from.map((value, side) => value + step(side % 2)));
  }

  function pulled(from, sides, by) {
    return tidy(from.map((value, side) => value + (sides.includes(side) ? by[side % 2] : 0)));
  }

  /** The box, or else one of a person's shape, with its middle on a point. */
  function placed(point) {
    const from = box ?? [0, 0, Math.min(size[0], size[1] / 4), 0.6 * size[1]];
    return moved(
      from,
      point.map((value, axis) => value - (from[axis] + from[axis + 2]) / 2),
    );
  }

  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [((clientX - left) / width) * size[0], ((clientY - top) / height) * size[1]];
  }

  /** What the gesture has made of the box so far, if anything. */
  function dragged(event) {
    const far = ["clientX", "clientY"].map(
      (name) => Math.abs(event[name] - start.event[name]) >= SMALLEST_DRAG,
    );
    const [from, to] = [start.point, pointOf(event)];
    const by = to.map((value, axis) => value - from[axis]);
    if (handles.has(start.target)) return pulled(box, handles.get(start.target), by);
    if (start.target === outline) return moved(box, by);
    const finger = event.pointerType === "touch";
    if (far.some(Boolean)) return !finger && far.every(Boolean) && tidy([...from, ...to]);
    if (event.type !== "pointerup") return false;
    return offered.get(start.target) ?? ((finger || !box) && placed(to));
  }

  function inset(corners) {
    const [x1, y1, x2, y2] = corners.map((value, side) => (100 * value) / size[side % 2]);
    return `${y1}% ${100 - x2}% ${100 - y2}% ${x1}%`;
  }

  function draw(corners) {
    outline.hidden = !corners;
    if (corners) outline.style.inset = inset(corners);
  }

  /** The smaller lie on top, so that each can be reached. The stage takes a pointer's clicks. */
  function offer(boxes) {
    const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
    for (const [position, one] of boxes.entries()) {
      const onclick = ({ detail }) => detail || (draw((box = one)), give());
      const style = { inset: inset(one), zIndex: boxes.filter((b) => area(b) > area(one)).length };
      const ariaLabel = `Person ${position + 1}`;
      offered.set(h("button.person", { type: "button", ariaLabel, style, onclick }), one);
    }
    outline.before(...offered.keys());
  }

  function onpointerdown(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    start = { event, target: event.target, point: pointOf(event) };
    stage.setPointerCapture(event.pointerId);
  }

  function onpointerup(event) {
    box = (start && dragged(event)) || box;
    onpointercancel();
    give();
  }

  function onpointercancel() {
    start = null;
    draw(box);
  }

  function onkeydown(event) {
    const by = ARROWS[event.key]?.map((step, axis) => (step * size[axis]) / KEY_STEPS);
    if (event.key === "Enter" && event.target === stage) give();
    if (!by) return;
    event.preventDefault();
    const from = box ?? placed(size.map((side) => side / 2));
    draw((box = (event.shiftKey ? pulled(from, CORNERS.se, by) : moved(from, by)) || box));
  }

  const stage = h(
    "div.boxer",
    {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Frame. Arrows move the box, Shift and arrows resize it, and Enter uses it.",
      style: { width: `min(100%, ${size[0] / size[1]} * var(--frame-height))` },
      onpointermove: (event) => start && draw(dragged(event) || box),
      onpointerdown,
      onpointerup,
      onpointercancel,
      onkeydown,
    },
    image,
    outline,
  );
  stage.addEventListener("focusout", give); // The box that is shown is the one that counts.
  draw(box);
  people.then(offer);
  return stage;
}
