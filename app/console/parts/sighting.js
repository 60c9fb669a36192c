// One sighting in a dialog, with all that can be done to it.

import { link } from "../lib/address.js";
import { can, get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { h, named } from "../lib/dom.js";
import { exact, number } from "../lib/format.js";
import { button, facts } from "./controls.js";
import { askToDeleteOne } from "./deletion.js";
import { closeDialogs, openDialog } from "./dialogs.js";
import { askForName, askToRename } from "./naming.js";
import { complain, taskButton } from "./notices.js";
import { watchButton } from "./watch.js";

const CONDITIONS = { grey: "Grey or infrared", tiny: "Very small", blank: "Blank" };

/**
 * `only` is the person to whom the page keeps, and so must any change. `beside` is a picture to
 * compare with. If it is `confirmed` as its person, a new name is for all of that person.
 */
export async function openSighting(id, { only, confirmed, beside, more = [] } = {}) {
  const sighting = await get(`sightings/${id}`).catch(complain);
  if (!sighting) return;
  const { camera, track, track_id, person, condition, recording, offset } = sighting;
  const inGallery = (text, filters) => h("a", { href: link("gallery", filters) }, named(text));
  const change = (ask) => () => ask(sighting, only);
  closeDialogs();
  openDialog(
    `Sighting ${id}`,
    h(
      "div.sighting",
      beside && h("figure", beside, h("figcaption", "Looking for")),
      h("figure", crop(id), beside && h("figcaption", "Candidate")),
      facts([
        [
          "Person",
          person ? h("a", { href: link("person", { name: person }) }, named(person)) : "Not named",
        ],
        ["Camera", inGallery(camera, { camera })],
        ["Track", track && inGallery(track, { view: "sightings", track_id })],
        ["Time", exact(sighting.captured_at)],
        [
          "Recording",
          recording && [named(recording), offset !== null && `, ${number(offset)} s in`],
        ],
        ["Picture", CONDITIONS[condition]],
        ...more,
      ]),
    ),
    h(
      "footer",
      can("admin") && [
        taskButton("Delete", change(askToDeleteOne), { kind: "danger", symbol: "trash" }),
        confirmed && person
          ? button("Rename", () => askToRename(person), { symbol: "edit" })
          : taskButton("Name", change(askForName), { symbol: "edit" }),
      ],
      watchButton({ sighting: id }),
      button("Search from this", link("search", { sighting: id }), {
        kind: "primary",
        symbol: "search",
      }),
    ),
  );
}
