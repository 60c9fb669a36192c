// The cameras and the walks between them. Nothing is known of where the cameras really are, so they
// stand in a ring, each beside those that most people walk to.

import { counted, duration } from "../lib/format.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [520, 300, 170, 112];
const MOST_CAMERAS = 14;
const MOST_LABELS = 12;
const LONGEST_NAME = 12;
const CLEAR = 13;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** `walks` come busiest first. Cameras with none are drawn while there is room. */
export function siteMap(names, walks) {
  const ring = inOrder(names, walks);
  const place = (name, beyond = 0) => {
    const angle = Math.PI * (1 + (2 * ring.indexOf(name)) / ring.length);
    const [x, y] = [(ACROSS + beyond) * Math.cos(angle), (DOWN + beyond) * Math.sin(angle)];
    return [WIDTH / 2 + x, HEIGHT / 2 + y];
  };
  const drawn = walks.filter(({ from, to }) => ring.includes(from) && ring.includes(to));

  /** Each bends to its own left, so that the way there and the way back both show. */
  function arrow({ from, to, seconds, pairs }, position) {
    const [[ax, ay], [bx, by]] = [place(from), place(to)];
    const length = Math.hypot(bx - ax, by - ay);
    const [dx, dy] = [(bx - ax) / length, (by - ay) / length];
    const at = (along, aside) => [ax + along * dx + aside * dy, ay + along * dy - aside * dx];
    const tip = length - CLEAR;
    const [x, y] = at(Math.min(length / 2, 40 + length / 8), 12);
    return shape(
      "g",
      { class: "walk" },
      shape(
        "title",
        {},
        `${from} to ${to}: ${duration(seconds)}, ${counted(pairs, "match", "es")}`,
      ),
      shape("path", {
        d: `M${at(CLEAR, 4)} Q${at(length / 2, 22)} ${at(tip - 7, 5.5)}`,
        "stroke-width": 1 + (2.5 * pairs) / drawn[0].pairs,
      }),
      shape("polygon", { points: [at(tip, 4), at(tip - 9, 11), at(tip - 11, 1)].join(" ") }),
      position < MOST_LABELS ? shape("text", { x, y }, duration(seconds)) : "",
    );
  }

  function camera(name) {
    const [[cx, cy], [x, y]] = [place(name), place(name, 18)];
    const letters = [...name];
    const short = letters.length > LONGEST_NAME ? `${letters.slice(0, 11).join("")}…` : name;
    const side = Math.abs(cx - WIDTH / 2) < 30 ? "middle" : cx < WIDTH / 2 ? "end" : "start";
    return shape(
      "g",
      { class: "camera" },
      shape("title", {}, name),
      shape("circle", { cx, cy, r: 7 }),
      shape("text", { x, y, "text-anchor": side }, short),
    );
  }

  const about = { role: "img", "aria-label": "A map of the cameras and their walks" };
  const frame = { class: "map", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, ...about };
  return shape("svg", frame, ...drawn.map(arrow), ...ring.map(camera));
}

function inOrder(names, walks) {
  const left = new Set([...walks.flatMap(({ from, to }) => [from, to]), ...names]);
  const ring = [];
  while (left.size && ring.length < MOST_CAMERAS) {
    const beside = walks.flatMap(({ from, to }) =>
      ring.at(-1) === from ? to : ring.at(-1) === to ? from : [],
    );
    const next = beside.find((name) => left.has(name)) ?? left.values().next().value;
    left.delete(next);
    ring.push(next);
  }
  return ring;
}
