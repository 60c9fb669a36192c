// A search's rankings as strips of pictures. Pointing at a candidate shows it in every strip.

import { fill, h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { card } from "./cards.js";

/** `onOpen` is given a sighting's id, and facts about its place in each ranking. */
export function strips({ fused, methods }, groupBy, onOpen) {
  const rankings = [["Fused", fused.matches], ...Object.entries(methods)].map(([name, matches]) => {
    const entries = new Map(matches.map((match) => [groupOf(match.sighting, groupBy), { match }]));
    return { name, entries, note: h("span.place") };
  });
  const placeIn = ({ entries }, group) =>
    entries.has(group) ? `Rank ${entries.get(group).match.rank}` : `Not in the top ${entries.size}`;

  function point(group, from) {
    for (const ranking of rankings) {
      fill(ranking.note, group && placeIn(ranking, group));
      ranking.row.classList.toggle("pointing", Boolean(group));
      for (const [own, { element }] of ranking.entries)
        element.classList.toggle("linked", own === group);
      if (ranking !== from) reveal(ranking.entries.get(group)?.element);
    }
  }

  function candidate(ranking, group, { rank, sighting, probability }) {
    const more = rankings.map((each) => [each.name, placeIn(each, group)]);
    const element = card(sighting, () => onOpen(sighting.id, more), String(rank));
    if (typeof probability === "number") {
      element.append(
        h("small.chance", { title: "The chance that this is the person" }, chance(probability)),
      );
    }
    element.onpointerenter = () => point(group, ranking);
    element.onfocus = () => element.matches(":focus-visible") && point(group, ranking);
    element.onpointerleave = element.onblur = () => point(null);
    return element;
  }

  const [first, ...rest] = rankings.map((ranking, position) => {
    const cards = [...ranking.entries].map(
      ([group, entry]) => (entry.element = candidate(ranking, group, entry.match)),
    );
    const about = position
      ? `Weight ${Math.round(100 * fused.weights[ranking.name])}%`
      : "Closest first";
    ranking.row = h("div.row", cards);
    const header = h("header", h("h3", ranking.name), h("small", about), ranking.note);
    return h("section.strip", { ariaLabel: ranking.name }, header, ranking.row);
  });
  return [h("div.panel.fused", first), h("div.panel.methods", rest)];
}

/** Methods may show one track or person by different sightings. */
function groupOf({ id, camera, track, person }, groupBy) {
  const label = { track: track && [camera, track], person }[groupBy];
  return JSON.stringify(label ?? id);
}

function reveal(element) {
  if (!element) return;
  const row = element.parentElement;
  const left = element.offsetLeft - (row.clientWidth - element.offsetWidth) / 2;
  row.scrollTo({ left, behavior: "smooth" });
}
