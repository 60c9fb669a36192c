// Search: a probe and its filters on one side, and the rankings on the other.

import { link, remember } from "../lib/address.js";
import { call, get, latestOnly } from "../lib/api.js";
import { crop, imageOf } from "../lib/crops.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { boxer, cutOut, isFrame } from "../parts/boxer.js";
import { dropZone, receiveFiles, samples } from "../parts/pictures.js";
import { button, field, select } from "../parts/controls.js";
import { times, windowFields } from "../parts/filters.js";
import { complaint, empty, failure, loading, toast } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { strips } from "../parts/strips.js";
import { verdict } from "../parts/verdict.js";

const OPTIONS = {
  fusion: [
    "Fusion",
    ["learned", "Learned"],
    ["stuart", "Stuart"],
    ["adaptive", "Adaptive"],
    ["weighted", "Weighted"],
    ["rra", "Robust rank"],
    ["mean", "Mean rank"],
  ],
  group_by: ["One result per", ["track", "Track"], ["person", "Person"], ["sighting", "Sighting"]],
  false_match_rate: ["False matches", ["0.01", "1 in 100"], ["0.05", "1 in 20"], ["0.2", "1 in 5"]],
  limit: ["Results", ["10", "10"], ["25", "25"], ["50", "50"]],
};

// These outlast the page, so that a look at the gallery does not lose the search.
const options = { fusion: "learned", group_by: "track", false_match_rate: "0.05", limit: "10" };
const within = { camera: [], since: "", until: "" };
/** `{sighting}`, or `{file, image, camera, boxing, box}`, or null. */
let probe = null;

export async function search(params, signal) {
  const { cameras } = await get("cameras", {}, signal);
  const known = (name) => cameras.some((camera) => camera.name === name);
  within.camera = within.camera.filter(known);
  if (params.has("sighting")) probe = { sighting: params.get("sighting") };
  else if (probe?.sighting) probe = null;

  const [page, subject, frame, results] = [h("div"), h("div.subject"), h("div"), h("div.results")];
  const nextSignal = latestOnly(signal);
  const picture = () => (probe.sighting ? crop(probe.sighting) : cutOut(probe.image, probe.box));

  async function choose([file], camera) {
    try {
      const image = await imageOf(file);
      if (!signal.aborted) begin({ file, image, camera, boxing: isFrame(image) });
    } catch {
      toast(complaint(`that is not a JPEG, PNG, WebP or BMP picture: ${file.name}`));
    }
  }

  function begin(chosen) {
    probe = chosen;
    remember("search", { sighting: probe?.sighting });
    nextSignal();
    fill(page, probe ? workspace() : invitation(cameras, choose));
  }

  function workspace() {
    const onBox = (box) => {
      probe.box = box;
      showSubject();
      run();
    };
    const advice = h("header", h("h3", "Drag a box around the person"));
    fill(frame, probe.boxing && h("div.panel.frame", advice, boxer(probe.image, probe.box, onBox)));
    fill(results);
    const filters = h("div.settings", windowFields(cameras, within, run));
    showSubject();
    run();
    const settings = h("div.settings.paired", optionFields(run));
    return h(
      "div.search",
      h("aside.panel.probe", h("h1", "Looking for"), subject),
      h("div.found", frame, results),
      h("aside.panel.where", h("h2", "Where and when"), filters, h("h2", "Ranking"), settings),
    );
  }

  function showSubject() {
    const takenBy = (camera) => {
      probe.camera = camera;
      run();
    };
    const names = [["", "Unknown"], ...cameras.map(({ name }) => [name, name])];
    const toggle = () => begin({ ...probe, boxing: !probe.boxing, box: null });
    fill(
      subject,
      probe.boxing && !probe.box ? h("span.crop") : picture(),
      h(
        "div",
        probe.file
          ? [
              field("Taken by", select(names, probe.camera, takenBy)),
              button(probe.boxing ? "Use all of it" : "Draw a box", toggle, { symbol: "box" }),
            ]
          : h("p.muted", `Sighting ${probe.sighting}. Its own track is left out.`),
        button("New search", () => begin(null), { symbol: "search" }),
      ),
    );
  }

  async function run() {
    const request = nextSignal();
    if (probe.boxing && !probe.box) return;
    if (!results.children.length) fill(results, loading());
    results.ariaBusy = "true";
    try {
      const { file: images, sighting, camera, box } = probe;
      const asked = { images, sighting, camera, box: box?.join(), cameras: within.camera };
      const fields = { ...asked, ...times(within), ...options };
      fill(results, rankings(await call("POST", "search", { fields, signal: request })));
    } catch (error) {
      if (request.aborted) return;
      fill(results, failure(error, run));
    }
    results.ariaBusy = "false";
  }

  function rankings(answer) {
    if (!answer.fused.matches.length) {
      const advice = [...answer.warnings.map(sentence), "Try other cameras or times."].join(" ");
      return h("div.panel", empty("search", "Nothing to compare with", advice));
    }
    const open = (id, more) => openSighting(id, run, { beside: picture(), more });
    return [verdict(answer, options.false_match_rate), strips(answer, options.group_by, open)];
  }

  receiveFiles(document.body, choose, signal);
  begin(probe);
  return page;
}

function invitation(cameras, choose) {
  if (!cameras.length) {
    const advice =
      "A search looks through the pictures that your cameras have enrolled. There are none yet.";
    return empty(
      "gallery",
      "The gallery is empty",
      advice,
      button("Go to the gallery", link("gallery")),
    );
  }
  return h(
    "div.invitation",
    h("h1", "Where else did this person appear?"),
    h(
      "p.muted",
      "Start from a picture, or from any sighting in the ",
      h("a", { href: link("gallery") }, "gallery"),
      ".",
    ),
    dropZone(
      "Drop, paste or choose a picture",
      "A crop of one person, or a whole frame. It is not stored.",
      choose,
    ),
    samples(choose),
  );
}

function optionFields(onChange) {
  return Object.entries(OPTIONS).map(([name, [title, ...choices]]) => {
    const set = (value) => {
      options[name] = value;
      onChange();
    };
    return field(title, select(choices, options[name], set));
  });
}
