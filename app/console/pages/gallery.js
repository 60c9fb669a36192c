// Gallery: tracks or sightings, the last enrolled first, under filters that the address keeps.

import { link, remember } from "../lib/address.js";
import { can, get, latestOnly } from "../lib/api.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { whenChanged } from "../lib/live.js";
import { card, coverOf, pager } from "../parts/cards.js";
import { button, heading, nameField, personNames, segmented } from "../parts/controls.js";
import { askToDelete } from "../parts/deletion.js";
import { exportButton } from "../parts/downloads.js";
import { inWords, readCameras, times, windowFields } from "../parts/filters.js";
import { empty, taskButton } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { askToUpload } from "../parts/upload.js";

const PAGE = 120;
const VIEWS = [
  ["tracks", "Tracks"],
  ["sightings", "Sightings"],
];

export async function gallery(params, signal) {
  const cameras = await readCameras(signal);
  const chosen = { camera: params.getAll("camera") };
  for (const name of ["since", "until", "person", "track", "track_id"])
    chosen[name] = params.get(name) ?? "";
  let view = params.get("view") === "sightings" ? "sightings" : "tracks";

  const [summary, filtered, list] = [h("span", "\u00a0"), h("div.actions"), h("div")];
  const nextSignal = latestOnly(signal);
  const filters = () => ({ ...chosen, ...times(chosen) });
  const narrowed = () => Object.values(chosen).some((value) => value.length);
  const upload = () =>
    can("enrol") && button("Upload", () => askToUpload(), { kind: "primary", symbol: "upload" });
  const clear = () => button("Clear filters", link("gallery", { view }), { kind: "quiet" });

  async function count(request) {
    const { total } = await get("sightings", { ...filters(), limit: 1 }, request);
    const deletable = can("admin") && total > 0 && (!chosen.track || chosen.camera.length > 0);
    fill(
      summary,
      counted(total, "sighting"),
      chosen.track_id ? " of one track" : narrowed() && " with these filters",
    );
    patch(
      filtered,
      narrowed() && clear(),
      can("admin") && total > 0 && exportButton(filters()),
      narrowed() && deletable && deleteAll(filters()),
    );
  }

  function show() {
    const request = nextSignal();
    remember("gallery", { view, ...chosen });
    fill(summary, "\u00a0");
    fill(filtered, narrowed() && clear());

    let similar = [];
    async function read(paging) {
      const asked = { ...filters(), order: "newest", ...paging };
      const [page] = await Promise.all([get(view, asked, request), count(request)]);
      if (chosen.person && !page[view].length) {
        const names = await personNames(chosen.person);
        similar = names.includes(chosen.person) ? [] : names;
      }
      return page;
    }

    const nothing = () => {
      const advice = similar.length
        ? "Did you mean one of these persons?"
        : "Try a wider span of time, or other cameras.";
      const offer = (person) => button(named(person), link("gallery", { view, ...chosen, person }));
      return empty("gallery", "Nothing passes these filters", advice, similar.map(offer));
    };
    const pages = pager(h("div.grid"), { name: view, size: PAGE, read, draw, nothing }, request);
    whenChanged(pages.update, request, { wantsNew: pages.atTop });
    fill(list, pages.nodes);
  }

  function draw(item) {
    const sighting = view === "tracks" ? coverOf(item) : item;
    const open = () => openSighting(sighting.id, { only: chosen.person });
    return card(sighting, open, item.sightings > 1 && `×${item.sightings}`);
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
  const confirm = () => askToDelete(filters, { about });
  return taskButton("Delete these", confirm, { kind: "danger", symbol: "trash" });
}
