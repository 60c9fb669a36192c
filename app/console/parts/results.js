// What a search found: the verdict, the fused ranking, and each method's own.

import { fill, h, named, withCode } from "../lib/dom.js";
import { chance, exact, listed } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { methodTitle, sentence } from "../lib/wording.js";
import { card } from "./cards.js";

/** As likely as not. A `no_match` whose first match reaches this reads as possible. */
const LIKELY = 0.5;

/** Whether the methods' strips are unfolded, from one search to the next. */
let comparing = false;

/** `origin` is the probe's camera, if known. `scope` tells what was searched. */
export function verdict({ verdict: outcome, fused: { matches }, warnings }, origin, rate, scope) {
  const where = ({ sighting }) => sighting.camera;
  const elsewhere = matches.filter((match) => where(match) !== origin);
  const at = (match) => [named(where(match)), ", ", exact(match.sighting.captured_at)];

  function found() {
    const likely = elsewhere.filter((one) => one.rank === 1 || one.probability >= LIKELY);
    const title = likely.length
      ? ["Likely also at ", named(listed([...new Set(likely.map(where))]))]
      : ["Likely at ", at(matches[0]), ". No other camera stands out"];
    const risk = `At most about 1 in ${Math.round(1 / rate)} searches for a stranger finds a match.`;
    return ["tick", title, `${risk} Check each by eye.`];
  }

  const possible = () => [
    "review",
    "Possible: judge by eye",
    "The first may well be this person, but it is not sure.",
  ];
  const unsure = () => [
    "info",
    "No match stands out",
    "The person may still be among the results, which are below to check by eye.",
  ];
  const closest = () => ["info", ["Closest: ", at(matches[0])], "It may still be someone else."];
  const nothing = () => ["search", "Nothing to compare with", "Try other cameras or times."];
  const probable = matches[0]?.probability >= LIKELY;
  const reading = outcome === "no_match" && probable ? "possible" : outcome;
  const readings = { match: found, possible, no_match: unsure, uncalibrated: closest };
  const [symbol, title, meaning] = (matches.length ? readings[reading] : nothing)();
  const notes = withCode([meaning, ...warnings.map(sentence)].join(" "));
  return h(
    `div.verdict.${reading}`,
    { role: "status" },
    icon(symbol),
    h("div", h("h2", title), h("p", notes), scope),
  );
}

/**
 * Pointing at a candidate shows it in every ranking. `onOpen` is given a sighting's id, and facts
 * about its place in each. `footer` goes under the fused ranking, and `marks(sighting)` under
 * each of its cards.
 */
export function rankings({ fused, methods }, groupBy, onOpen, footer, marks) {
  const own = Object.entries(methods).map(([name, matches]) => [methodTitle(name), matches, name]);
  const all = [["Overall", fused.matches], ...(own.length > 1 ? own : [])].map(
    ([title, matches, name]) => {
      const entries = new Map(
        matches.map((match) => [groupOf(match.sighting, groupBy), { match }]),
      );
      return { title, name, entries, note: h("span.place") };
    },
  );
  const placeIn = ({ entries }, group) =>
    entries.has(group) ? `Rank ${entries.get(group).match.rank}` : `Not in the top ${entries.size}`;

  function point(group, from) {
    for (const ranking of comparing || !group ? all : []) {
      fill(ranking.note, group && placeIn(ranking, group));
      for (const [own, { element }] of ranking.entries)
        element.classList.toggle("linked", own === group);
      if (ranking.name && ranking !== from) reveal(ranking.entries.get(group)?.element);
    }
  }

  function cards(ranking) {
    return [...ranking.entries].map(([group, entry]) => {
      const { rank, sighting, probability, walk } = entry.match;
      const more = all.map((each) => [each.title, placeIn(each, group)]);
      const element = card(sighting, () => onOpen(sighting.id, more), String(rank));
      if (typeof probability === "number") {
        const about = { title: "The chance that this is the person" };
        const kind = probability >= LIKELY ? "likely" : "unlikely";
        element.append(h(`span.chance.${kind}`, about, chance(probability)));
      }
      if (walk) {
        const way =
          walk.to === sighting.camera ? ["from ", named(walk.from)] : ["to ", named(walk.to)];
        element.append(h("small", "Usual walk ", way, `: ${Math.round(walk.seconds)}\u00a0s`));
      }
      element.onpointerenter = () => point(group, ranking);
      element.onfocus = () => element.matches(":focus-visible") && point(group, ranking);
      element.onpointerleave = element.onblur = () => point(null);
      entry.element = element;
      return ranking.name ? element : h("div.candidate", element, marks(sighting));
    });
  }

  function strip(ranking) {
    const weight = `${ranking.name} · counts for ${Math.round(100 * fused.weights[ranking.name])}%`;
    const header = h("header", h("h3", ranking.title), h("small", weight), ranking.note);
    return h("section.strip", { ariaLabel: ranking.title }, header, h("div.row", cards(ranking)));
  }

  const [first, ...rest] = all;
  const ontoggle = ({ target }) => (comparing = target.open);
  return [
    h(
      "section.panel.fused",
      h(
        "header",
        h("h2", "Candidates, closest first"),
        h("small.keys", h("kbd", "Y"), " or ", h("kbd", "N"), " answers for the one outlined"),
        first.note,
      ),
      h("div.grid", cards(first)),
      footer,
    ),
    rest.length > 0 &&
      h(
        "details.panel.fold",
        { open: comparing, ontoggle },
        h("summary", "What each method found"),
        h("div.methods", rest.map(strip)),
      ),
  ];
}

/** Methods may show one track or person by different sightings. */
function groupOf({ id, track_id, person }, groupBy) {
  return JSON.stringify({ track: track_id, person: person ?? [track_id] }[groupBy] ?? id);
}

function reveal(element) {
  if (!element) return;
  const row = element.parentElement;
  const left = element.offsetLeft - (row.clientWidth - element.offsetWidth) / 2;
  row.scrollTo({ left, behavior: "smooth" });
}
