// One sighting in a dialog, with all that can be done to it.

import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { erase, label, wholeTrack } from "../lib/changes.js";
import { crop } from "../lib/crops.js";
import { h, named } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { can } from "../lib/session.js";
import { button, facts, nameField, personNames } from "./controls.js";
import { ask, askToDelete, closeDialogs, openDialog } from "./dialogs.js";
import { complaint, toast } from "./notices.js";

/** `onChange` follows a labelling or deletion. `beside` is a picture to compare with. */
export async function openSighting(id, onChange, { beside, more = [] } = {}) {
  const sighting = await get(`sightings/${id}`).catch((error) => toast(complaint(error.message)));
  if (!sighting) return;
  const { camera, track, person, condition } = sighting;
  const inGallery = (text, filters) => h("a", { href: link("gallery", filters) }, named(text));
  const done = (message) => {
    closeDialogs();
    toast(message);
    onChange();
  };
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
        ["Track", track && inGallery(track, { view: "sightings", camera, track })],
        ["Time", exact(sighting.captured_at)],
        ["Picture", condition !== "colour" && condition],
        ...more,
      ]),
    ),
    h(
      "footer",
      can("admin") && [
        button("Delete", () => askToErase(sighting, done), { kind: "danger", symbol: "trash" }),
        button("Name", () => askForName(sighting, done), { symbol: "edit" }),
      ],
      button("Search from this", link("search", { sighting: id }), {
        kind: "primary",
        symbol: "search",
      }),
    ),
  );
}

function askForName(sighting, done) {
  const hint = "Choose a person, type a new name, or leave it blank for none.";
  const name = nameField("Person", {
    name: "person",
    value: sighting.person,
    suggest: personNames,
    hint,
  });
  ask("Who is this?", [name, trackChoice(sighting, "Name the whole track", true)], {
    verb: "Save",
    async submit({ person, whole }) {
      await label(whole ? wholeTrack(sighting) : { id: sighting.id }, person);
      done(person.trim() ? ["Named ", named(person)] : "Name removed");
    },
  });
}

function askToErase(sighting, done) {
  const submit = async ({ whole }) => {
    await erase(whole ? wholeTrack(sighting) : { id: sighting.id });
    done(whole ? "Track deleted" : "Sighting deleted");
  };
  const choice = trackChoice(sighting, "Delete the rest of its track too", false);
  askToDelete("Delete this sighting?", "It", submit, { choice });
}

function trackChoice({ track }, title, checked) {
  return track && h("label.check", h("input", { type: "checkbox", name: "whole", checked }), title);
}
