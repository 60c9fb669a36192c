// What a search concluded, and how far that can be trusted.

import { h, named, withCode } from "../lib/dom.js";
import { brief, sentence } from "../lib/format.js";
import { icon } from "../lib/icons.js";

export function verdict({ verdict: outcome, fused, warnings }, rate) {
  const { camera, person, captured_at: time } = fused.matches[0].sighting;
  const [symbol, title, meaning] = {
    match: [
      "tick",
      ["Match: ", person && [named(person), ", "], named(camera), ", ", brief(time)],
      `At most about 1 in ${Math.round(1 / rate)} searches for someone absent says this. Check it by eye.`,
    ],
    no_match: [
      "close",
      "No match",
      "Nobody here is alike enough to call a match. The closest are below, to check by eye.",
    ],
    uncalibrated: ["info", "Closest candidates", "The first may still be someone else."],
  }[outcome];
  return h(
    `div.verdict.${outcome}`,
    { role: "status" },
    icon(symbol),
    h("div", h("h2", title), h("p", withCode([meaning, ...warnings.map(sentence)].join(" ")))),
  );
}
