// Gallery: tracks or sightings, the last enrolled first, under filters that the address keeps.

import { link, refresh, remember } from "../lib/address.js";
import { can, get, latestOnly } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { card, coverOf, pager } from "../parts/cards.js";
import { askToDeleteAll } from "../parts/changes.js";
import { button, heading, nameField, personNames, segmented } from "../parts/controls.js";
import { exportButton } from "../parts/downloads.js";
import { inWords, times, windowFields } from "../parts/filters.js";
import { empty } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { askToUpload } from "../parts/upload.js";

const PAGE = 120;
const VIEWS = [
  ["tracks", "Tracks"],
  ["sightings", "Sightings"],
];

export async function gallery(params, signal) {
  const { cameras } = await get("cameras", {}, signal);
  const chosen = { camera: params.getAll("camera") };
  for (const name of ["since", "until", "person", "track", "track_id"])
    chosen[name] = params.get(name) ?? "";
  let view = params.get("view") === "sightings" ? "sightings" : "tracks";

  const [summary, filtered, list] = [h("span", "\u00a0"), h("div.actions"), h("div")];
  const nextSignal = latestOnly(signal);
  let request;
  const shown = new WeakMap();
  const filters = () => ({ ...chosen, ...times(chosen) });
  const narrowed = () => Object.values(chosen).some((value) => value.length);
  const upload = () =>
    can("enrol") &&
    button("Upload", () => askToUpload(cameras, refresh), { kind: "primary", symbol: "upload" });
  const clear = () => button("Clear filters", link("gallery", { view }), { kind: "quiet" });

  async function count() {
    const { total } = await get("sightings", { ...filters(), limit: 1 }, request);
    const deletable = can("admin") && total > 0 && (!chosen.track || chosen.camera.length > 0);
    fill(
      summary,
      counted(total, "sighting"),
      chosen.track_id ? " of one track" : narrowed() && " with these filters",
    );
    fill(
      filtered,
      narrowed() && clear(),
      can("admin") && total > 0 && exportButton(filters()),
      narrowed() && deletable && deleteAll(filters()),
    );
  }

  function show() {
    request = nextSignal();
    remember("gallery", { view, ...chosen });
    fill(summary, "\u00a0");
    fill(filtered, narrowed() && clear());

    let similar = [];
    async function fetchPage(after) {
      const asked = { ...filters(), order: "newest", limit: PAGE, after };
      const [page] = await Promise.all([get(view, asked, request), after ?? count()]);
      if (chosen.person && !page[view].length) {
        const names = await personNames(chosen.person);
        similar = names.includes(chosen.person) ? [] : names;
      }
      return { items: page[view].map(cardFor), next: page.next };
    }

    const nothing = () => {
      const advice = similar.length
        ? "Did you mean one of these persons?"
        : "Try a wider span of time, or other cameras.";
      const offer = (person) => button(named(person), link("gallery", { view, ...chosen, person }));
      return empty("gallery", "Nothing passes these filters", advice, similar.map(offer));
    };
    fill(list, pager(h("div.grid"), fetchPage, nothing, request));
  }

  /** After a change only the cards of its track are redrawn, so that the list keeps its place. */
  function cardFor(item) {
    const sighting = view === "tracks" ? coverOf(item) : item;
    const badge = item.sightings > 1 && `×${item.sightings}`;
    const open = () => openSighting(sighting.id, () => redraw(sighting), { only: chosen.person });
    const element = card(sighting, open, badge);
    shown.set(element, sighting);
    return element;
  }

  async function redraw({ track_id }) {
    const own = [...list.querySelectorAll(".card")].filter(
      (one) => shown.get(one).track_id === track_id,
    );
    try {
      for (const element of own) {
        const { id } = shown.get(element);
        const asked = view === "tracks" ? { track_id } : { after: id - 1 };
        const [item] = (await get(view, { ...filters(), ...asked, limit: 1 }, signal))[view];
        element.replaceWith(...(item?.id === (asked.track_id ?? id) ? [cardFor(item)] : []));
      }
      if (list.querySelector(".card")) await count();
      else refresh();
    } catch {
      if (!signal.aborted) show();
    }
  }

  function nameFilter(title, name, suggest) {
    const oninput = ({ target }) => {
      chosen[name] = target.value.trim();
      show();
    };
    return nameField(title, {
      type: "search",
      value: chosen[name],
      placeholder: "Any",
      suggest,
      oninput,
    });
  }

  if (!cameras.length) {
    const advice = "Upload some pictures, or have your cameras send them.";
    return empty("gallery", "The gallery is empty", advice, upload());
  }
  const switchTo = (value) => {
    view = value;
    show();
  };
  const fields = windowFields(cameras, chosen, show);
  show();
  return [
    heading("Gallery", summary, filtered, segmented("Show", VIEWS, view, switchTo), upload()),
    h(
      "div.panel.filters",
      fields,
      nameFilter("Person", "person", personNames),
      nameFilter("Track", "track"),
    ),
    list,
  ];
}

function deleteAll(filters) {
  const about = h(
    "div",
    inWords(filters).map(([, words]) => h("span.pill", words)),
  );
  const confirm = () => askToDeleteAll(filters, about, "Delete", refresh);
  return button("Delete these", confirm, { kind: "danger", symbol: "trash" });
}
