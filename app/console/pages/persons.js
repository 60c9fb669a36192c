// Persons: everyone who has a name.

import { link, remember } from "../lib/address.js";
import { get, latestOnly } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact } from "../lib/format.js";
import { whenChanged } from "../lib/live.js";
import { pager } from "../parts/cards.js";
import { button, heading } from "../parts/controls.js";
import { empty } from "../parts/notices.js";

const PAGE = 48;

export function persons(params, signal) {
  const [summary, list] = [h("span", "\u00a0"), h("div")];
  const nextSignal = latestOnly(signal);

  function show(containing) {
    const request = nextSignal();
    remember("persons", { containing });
    async function read(paging) {
      const page = await get("persons", { containing, ...paging }, request);
      fill(summary, counted(page.total, "named person"));
      return page;
    }
    const nothing = containing ? unmatched : nobody;
    const source = { name: "persons", size: PAGE, read, draw: tile, nothing };
    const pages = pager(h("div.people"), source, request);
    whenChanged(pages.update, request, { wantsNew: pages.atTop });
    fill(list, pages.nodes);
  }

  const find = h("input", {
    type: "search",
    placeholder: "Find by name",
    ariaLabel: "Find by name",
    value: params.get("containing"),
    oninput: () => show(find.value),
  });
  show(find.value);
  return [heading("Persons", summary, find), list];
}

function tile({ name, cover, sightings, cameras, last_seen }) {
  return h(
    "a.panel.tile",
    { href: link("person", { name }) },
    crop(cover),
    h(
      "div",
      h("strong", named(name)),
      h("small", `${counted(sightings, "sighting")} in ${counted(cameras.length, "camera")}`),
      h("small", `Last seen ${exact(last_seen)}`),
    ),
  );
}

function unmatched() {
  return empty("persons", "No such name", "Nobody's name contains that text.");
}

function nobody() {
  const advice =
    "Name a track in the gallery, or confirm a pair in review. Resight never names anyone by itself.";
  return empty(
    "persons",
    "Nobody has a name yet",
    advice,
    button("Go to the gallery", link("gallery")),
  );
}
