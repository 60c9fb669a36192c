// Status: whether the server answers, what the gallery holds, and the bundle that searches it.

import { link } from "../lib/address.js";
import { can, get } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, number, seconds } from "../lib/format.js";
import { methodTitle } from "../lib/wording.js";
import { facts, heading } from "../parts/controls.js";
import { complaint } from "../parts/notices.js";

const POLL_MS = 3000;
const PATIENCE_MS = 5000;

/** What the panels are made from. One that the key may not read is false. */
const SOURCES = {
  bundle: (signal) => get("bundle", {}, signal),
  progress: (signal) => get("bundle/switch", {}, signal),
  listed: (signal) => can("search") && get("cameras", {}, signal),
  work: (signal) => get("jobs", {}, signal),
  // A page past the last name has the total and shows nobody, so it adds nothing to the audit log.
  persons: (signal) => can("search") && get("persons", { after: "\u{10FFFF}" }, signal),
};

/** The top of the page, and its two columns. Each panel is a function of all the sources. */
const PANELS = [
  [figures],
  [cameraPanel, accuracyPanel],
  [troublePanel, switchPanel, starterPanel, bundlePanel],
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
    for (const [make, place] of places) {
      const made = h("div.place-for", make(now));
      // A panel that is the same stays, with whatever is selected or scrolled in it.
      if (!made.isEqualNode(place)) fill(place, [...made.childNodes]);
    }
    answered = Date.now();
  }

  function report(fault) {
    const age = fault && answered && `. These figures are from ${seconds(answered)}`;
    const notice = h("div.trouble", fault && complaint(fault + (age || "")));
    if (!notice.isEqualNode(trouble)) fill(trouble, [...notice.childNodes]);
    fill(health, fault ? "Not answering" : "Answering");
    health.className = `health ${fault ? "down" : "up"}`;
    body.classList.toggle("stale", Boolean(fault));
  }

  async function poll() {
    if (signal.aborted) return;
    if (!document.hidden) {
      const slow = setTimeout(report, PATIENCE_MS, "the server is not answering");
      report(await read().catch((error) => error.message));
      clearTimeout(slow);
    }
    setTimeout(poll, POLL_MS);
  }

  poll();
  return [
    heading("Status", "What the gallery holds, and the models that search it.", health),
    trouble,
    body,
  ];
}

function figures({ bundle, progress, listed, persons }) {
  return h(
    "div.figures",
    figure("Sightings", number(progress.sightings)),
    listed && figure("Cameras", number(listed.cameras.length)),
    persons && figure("Named persons", number(persons.total)),
    figure("Methods", number(Object.keys(bundle.methods).length)),
  );
}

function figure(title, value) {
  return h("div.panel", h("small", title), h("strong", value));
}

function panel(title, ...content) {
  return h("section.panel", { ariaLabel: title }, h("header", h("h2", title)), content);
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
  const { rank1, probes, gallery_people: people } = bundle.accuracy;
  const title = (name) => (name in bundle.methods ? methodTitle(name) : "All together");
  const row = ([name, percent]) => [
    h("span", title(name)),
    percent / 100,
    `${percent.toFixed(1)}%`,
  ];
  const method =
    `How often the right person came first among ${number(people)}, in ${number(probes)} searches ` +
    "for people held out of the bundle's own training data. Expect less in a larger gallery, or on other cameras.";
  return panel("Accuracy", bars(Object.entries(rank1).map(row)), h("p.muted.note", method));
}

function bundlePanel({ bundle: { id, calibration, methods, sources } }) {
  const source = ({ dataset, used_for: use, people, crops, terms }) =>
    h(
      "div.source",
      h("strong", named(dataset)),
      h("small", `For the ${use}: ${counted(people, "person")}, ${counted(crops, "crop")}`),
      terms !== "" && h("small", `Terms: ${terms}`),
    );
  const advice = [
    "To get verdicts, answer some pairs in Review, and then run this on the server, in its own folder: ",
    h("code", "resight train --from-gallery --out site"),
  ];
  return panel(
    "Bundle",
    facts([
      ["Id", h("code", id)],
      ["Methods", Object.keys(methods).map(methodTitle).join(", ")],
      [
        "Verdicts for",
        calibration?.cameras.map((name) => h("span.pill", named(name))) ?? "No camera yet",
      ],
      ["Learned from", sources.map(source)],
    ]),
    !calibration && h("p.muted.note", advice),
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

function switchPanel({ progress: { pending, embedded, sightings, error } }) {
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
  );
}
