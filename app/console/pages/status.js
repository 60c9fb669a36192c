// Status: the cameras, the counts, the bundle and its accuracy, and any re-embedding.

import { link, refresh } from "../lib/address.js";
import { can, get } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { facts, heading } from "../parts/controls.js";
import { complaint } from "../parts/notices.js";

const POLL_MS = 2000;

export async function status(_, signal) {
  const [bundle, progress, listed, persons] = await Promise.all([
    get("bundle", {}, signal),
    get("bundle/switch", {}, signal),
    can("search") && get("cameras", {}, signal),
    can("search") && get("persons", { limit: 1 }, signal),
  ]);
  const [embedding, total] = [h("section.panel.embedding"), h("span")];

  function show(now) {
    fill(total, number(now.sightings));
    fill(embedding, reembedding(now));
  }

  async function poll() {
    try {
      const now = await get("bundle/switch", {}, signal);
      if (now.active === bundle.id) show(now);
      else refresh();
    } catch (error) {
      fill(embedding, complaint(error.message));
    }
    if (!signal.aborted) setTimeout(poll, POLL_MS);
  }

  show(progress);
  setTimeout(poll, POLL_MS);
  return [
    heading("Status", "What the gallery holds, and the models that search it."),
    h(
      "div.figures",
      figure("Sightings", total),
      listed && figure("Cameras", number(listed.cameras.length)),
      persons && figure("Named persons", number(persons.total)),
      figure("Methods", number(Object.keys(bundle.methods).length)),
    ),
    h(
      "div.halves",
      h("div", listed && cameraPanel(listed.cameras), accuracyPanel(bundle.accuracy)),
      h("div", embedding, bundlePanel(bundle)),
    ),
  ];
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

function cameraPanel(cameras) {
  const most = Math.max(...cameras.map((camera) => camera.sightings));
  const row = ({ name, sightings }) => [
    h("a", { href: link("gallery", { camera: name }) }, named(name)),
    sightings / most,
    number(sightings),
  ];
  const none = h("p.muted", "A camera appears here with its first sighting.");
  return panel("Sightings by camera", cameras.length ? bars(cameras.map(row)) : none);
}

function accuracyPanel({ rank1, probes, gallery_people: people }) {
  const row = ([name, percent]) => [h("span", name), percent / 100, `${percent.toFixed(1)}%`];
  const method =
    `How often the right person came first among ${number(people)}, in ${number(probes)} searches ` +
    "for people held out of the bundle's own training data. Expect less in a larger gallery, or on other cameras.";
  return panel("Accuracy", bars(Object.entries(rank1).map(row)), h("p.muted.note", method));
}

function bundlePanel({ id, calibration, methods, sources }) {
  const source = ({ dataset, used_for: use, people, crops, terms }) =>
    h(
      "div.source",
      h("strong", named(dataset)),
      h("small", `For the ${use}: ${counted(people, "person")}, ${counted(crops, "crop")}`),
      terms !== "" && h("small", `Terms: ${terms}`),
    );
  const advice = [
    "To get verdicts, answer some pairs in review and run ",
    h("code", "resight train --from-gallery"),
  ];
  return panel(
    "Bundle",
    facts([
      ["Id", h("code", id)],
      ["Methods", Object.keys(methods).join(", ")],
      [
        "Verdicts for",
        calibration?.cameras.map((name) => h("span.pill", named(name))) ?? "No camera yet",
      ],
      ["Learned from", sources.map(source)],
    ]),
    !calibration && h("p.muted.note", advice),
  );
}

function reembedding({ pending, embedded, sightings, error }) {
  const header = h("header", h("h2", "Re-embedding"));
  if (!pending)
    return [header, h("p.muted", "None is in progress. Every sighting is on the bundle in use.")];
  return [
    header,
    h("progress", { max: Math.max(sightings, 1), value: embedded, ariaLabel: "Re-embedding" }),
    h(
      "p.muted.note",
      `${number(embedded)} of ${counted(sightings, "sighting")} are ready for bundle `,
      h("code", pending),
      ". Searches use the present bundle until all are.",
    ),
    error && complaint(error),
  ];
}
