// Status: whether the server answers, what the gallery holds and has taught it, and its bundle.

import { link } from "../lib/address.js";
import { can, get } from "../lib/api.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { counted, number, seconds } from "../lib/format.js";
import { methodTitle } from "../lib/wording.js";
import { facts, heading, panel } from "../parts/controls.js";
import { action, peopleMet, sitePanel, trainingPanel, walksPanel } from "../parts/learning.js";
import { complaint } from "../parts/notices.js";

const POLL_MS = 3000;
const PATIENCE_MS = 5000;

/** What the panels are made from. One that the key may not read is false. */
const SOURCES = {
  bundle: (signal) => get("bundle", {}, signal),
  progress: (signal) => get("bundle/switch", {}, signal),
  listed: (signal) => can("search") && get("cameras", {}, signal),
  site: (signal) => can("search") && get("site", {}, signal),
  training: (signal) => can("search") && get("bundle/training", {}, signal),
  work: (signal) => get("jobs", {}, signal),
  // A page past the last name has the total and shows nobody, so it adds nothing to the audit log.
  persons: (signal) => can("search") && get("persons", { after: "\u{10FFFF}" }, signal),
};

/** The top of the page, and its two columns. Each panel is given the sources, and `refresh`. */
const PANELS = [
  [figures],
  [walksPanel, cameraPanel, accuracyPanel],
  [troublePanel, switchPanel, starterPanel, sitePanel, trainingPanel, bundlePanel],
];

export function status(_, signal) {
  const [health, trouble] = [h("span.health", "Checking"), h("div.trouble")];
  const places = new Map(PANELS.flat().map((make) => [make, h("div.place-for")]));
  const [top, ...columns] = PANELS.map((column) =>
    h(
      "div",
      column.map((make) => places.get(make)),
    ),
  );
  const body = h("div.status", top, h("div.halves", columns));
  let answered;

  async function read() {
    const one = async ([name, source]) => [name, await source(signal)];
    const now = Object.fromEntries(await Promise.all(Object.entries(SOURCES).map(one)));
    for (const [make, place] of places) patch(place, make(now, refresh));
    answered = Date.now();
  }

  function report(fault) {
    const age = fault && answered && `. These figures are from ${seconds(answered)}`;
    patch(trouble, fault && complaint(fault + (age || "")));
    fill(health, fault ? "Not answering" : "Answering");
    health.className = `health ${fault ? "down" : "up"}`;
    body.classList.toggle("stale", Boolean(fault));
  }

  async function refresh() {
    const slow = setTimeout(report, PATIENCE_MS, "the server is not answering");
    report(await read().catch((error) => error.message));
    clearTimeout(slow);
  }

  async function poll() {
    if (signal.aborted) return;
    if (!document.hidden) await refresh();
    setTimeout(poll, POLL_MS);
  }

  poll();
  return [
    heading("Status", "What the gallery holds, and the models that search it.", health),
    trouble,
    body,
  ];
}

function figures({ bundle, progress, listed, site, persons }) {
  return h(
    "div.figures",
    figure("Sightings", number(progress.sightings)),
    listed && figure("Cameras", number(listed.cameras.length)),
    site && figure("People met", peopleMet(site)),
    persons && figure("Named persons", number(persons.total)),
    figure("Methods", number(Object.keys(bundle.methods).length)),
  );
}

function figure(title, value) {
  return h("div.panel", h("small", title), h("strong", value));
}

/** Rows of a title, a share of the bar, and the figure in words. */
function bars(rows) {
  const bar = (share) => h("span.meter", h("span", { style: { width: `${100 * share}%` } }));
  return h(
    "div.bars",
    rows.map(([title, share, text]) => [title, bar(share), h("span", text)]),
  );
}

function cameraPanel({ listed: { cameras } }) {
  if (!cameras) return null;
  const most = Math.max(...cameras.map((camera) => camera.sightings));
  const row = ({ name, sightings }) => [
    h("a", { href: link("gallery", { camera: name }) }, named(name)),
    sightings / most,
    number(sightings),
  ];
  const none = h("p.muted", "A camera appears here with its first sighting.");
  return panel("Sightings by camera", cameras.length ? bars(cameras.map(row)) : none);
}

function accuracyPanel({ bundle }) {
  // Those people are few, and mostly the ones that were easy to find, so their figure would flatter.
  if (bundle.sources.at(-1)?.dataset === "the gallery") return null;
  const { rank1, probes, gallery_people: people } = bundle.accuracy;
  if (!probes) return null;
  const title = (name) => (name in bundle.methods ? methodTitle(name) : "All together");
  const row = ([name, percent]) => [
    h("span", title(name)),
    percent / 100,
    `${percent.toFixed(1)}%`,
  ];
  const method =
    `How often the right person came first among ${number(people)}, in ${number(probes)} searches ` +
    "for people held out of the bundle's own training data. Expect less in a larger gallery, or on other cameras.";
  return panel(
    "Accuracy where it was trained",
    bars(Object.entries(rank1).map(row)),
    h("p.muted.note", method),
  );
}

function bundlePanel({ bundle: { id, methods, sources }, progress }, refresh) {
  const amounts = (people, crops) => [
    people > 0 && `${counted(people, "person")}, `,
    counted(crops, "crop"),
  ];
  const source = ({ dataset, used_for: use, people, crops, terms }) =>
    h(
      "div.source",
      h("strong", named(dataset)),
      h("small", `For the ${use}`, crops > 0 && [": ", amounts(people, crops)]),
      terms !== "" && h("small", `Terms: ${terms}`),
    );
  return panel(
    "Bundle",
    facts([
      ["Id", h("code", id)],
      ["Methods", Object.keys(methods).map(methodTitle).join(", ")],
      ["Learned from", sources.map(source)],
    ]),
    progress.previous &&
      !progress.pending &&
      h(
        "div.actions.note",
        action("Go back to the previous bundle", "POST", "bundle/revert", refresh),
      ),
  );
}

function troublePanel({ work: { jobs } }) {
  const stuck = jobs.filter(({ error }) => error);
  const cause = ({ name, error }) => complaint(`the ${name} job keeps failing: ${error}`);
  return stuck.length > 0 && panel("Background work is held up", stuck.map(cause));
}

function starterPanel({ bundle, progress }) {
  if (!bundle.better_starter || progress.pending) return null;
  const advice =
    "Searches go on while the gallery is embedded again, and the switch can be reverted. Run ";
  return panel(
    "A better starter is one switch away",
    h("p.muted", advice, h("code", "resight bundle switch --starter")),
  );
}

function switchPanel({ progress: { pending, embedded, sightings, error } }, refresh) {
  if (!pending) return null;
  return panel(
    "Changing the bundle",
    h("progress", { max: Math.max(sightings, 1), value: embedded, ariaLabel: "Re-embedding" }),
    h(
      "p.muted.note",
      `${number(embedded)} of ${counted(sightings, "sighting")} are ready for bundle `,
      h("code", pending),
      ". Searches use the present bundle until all are.",
    ),
    error && complaint(error),
    h("div.actions.note", action("Call it off", "POST", "bundle/revert", refresh)),
  );
}
