// Search: a probe and its settings on one side, and what was found on the other. The address holds
// the whole search, but for a probe's pictures, which stay in this page's memory.

import { link, remember, replace } from "../lib/address.js";
import { call, get, latestOnly } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact, listed } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { methodTitle } from "../lib/wording.js";
import { button, checkbox, field, select } from "../parts/controls.js";
import { instantField, inWords, times, windowFields } from "../parts/filters.js";
import { follower } from "../parts/follow.js";
import { complain, complaint, empty, failure, loading, toast } from "../parts/notices.js";
import {
  dropZone,
  pictureFields,
  readPictures,
  receiveFiles,
  samples,
  tray,
} from "../parts/pictures.js";
import { rankings, verdict } from "../parts/results.js";
import { openSighting } from "../parts/sighting.js";
import { watchButton } from "../parts/watch.js";

/** Each has a title, and then its choices, of which the first is the default. */
const OPTIONS = {
  group_by: ["One result per", ["track", "Track"], ["person", "Person"], ["sighting", "Sighting"]],
  false_match_rate: ["False matches", ["0.05", "1 in 20"], ["0.01", "1 in 100"], ["0.2", "1 in 5"]],
  timing: ["Travel time", ["true", "Counts"], ["false", "Is ignored"]],
  fusion: [
    "Combine the methods by",
    ["learned", "Learned weights"],
    ["stuart", "Agreement of ranks (Stuart)"],
    ["adaptive", "Weights for this picture"],
    ["weighted", "Weighted distances"],
    ["rra", "Robust ranks"],
    ["mean", "Mean rank"],
  ],
};
const FIRST_RESULTS = 10;
const MORE_RESULTS = 20;
const MOST_RESULTS = 200;
const PROBES_KEPT = 10;

/** The last probes' pictures, under the random names by which Back finds them. */
const probes = new Map();

export async function search(params, signal) {
  const [{ cameras }, bundle] = await Promise.all(
    ["cameras", "bundle"].map((route) => get(route, {}, signal)),
  );
  if (!cameras.length) return emptyGallery();
  const asked = fromAddress(params, Object.keys(bundle.methods));
  const pictures = probes.get(asked.pictures);

  async function choose(files, camera) {
    const { pictures, unread } = await readPictures(files);
    if (signal.aborted) return;
    if (unread.length) toast(complaint(`left out what is not a picture: ${listed(unread)}`));
    if (!pictures.length) return;
    const name = Math.random().toString(36).slice(2, 10);
    probes.set(name, pictures);
    if (probes.size > PROBES_KEPT) probes.delete(probes.keys().next().value);
    const again = asked.pictures && !probes.has(asked.pictures);
    const taken_by = camera ?? (again ? asked.taken_by : null);
    const taken_at = again ? asked.taken_at : null;
    const fields = toAddress({
      ...asked,
      sighting: null,
      follow: null,
      pictures: name,
      taken_by,
      taken_at,
    });
    if (again) replace("search", fields);
    else location.hash = link("search", fields);
  }

  receiveFiles(document.body, choose, signal);
  const start = asked.sighting ?? (pictures ? null : asked.follow);
  if (!start && !pictures) return invitation(choose, asked.pictures);
  const sighting = start && (await get(`sightings/${start}`, {}, signal));
  return workspace({ sighting, pictures }, asked, cameras, Object.keys(bundle.methods), signal);
}

function fromAddress(params, methods) {
  const whole = (name) => Math.max(parseInt(params.get(name)) || 0, 0);
  const asked = {
    sighting: whole("sighting") || null,
    follow: whole("follow") || null,
    camera: params.getAll("camera"),
    methods: methods.filter((name) => params.getAll("methods").includes(name)),
    limit: Math.min(whole("limit") || FIRST_RESULTS, MOST_RESULTS),
  };
  for (const name of ["pictures", "taken_by", "taken_at", "since", "until"])
    asked[name] = params.get(name) ?? "";
  for (const [name, [, ...choices]] of Object.entries(OPTIONS)) {
    asked[name] = (choices.find(([value]) => value === params.get(name)) ?? choices[0])[0];
  }
  return asked;
}

function toAddress(asked) {
  const usual = fromAddress(new URLSearchParams(), []);
  return Object.fromEntries(Object.entries(asked).filter(([name, value]) => value !== usual[name]));
}

/** The probe is an enrolled `sighting`, or `pictures`. */
function workspace({ sighting, pictures }, asked, cameras, methods, signal) {
  const results = h("div.results");
  const nextSignal = latestOnly(signal);
  const set = (name) => (value) => {
    asked[name] = value;
    run();
  };
  const following = follower({ sighting, pictures }, asked, run, signal);
  const reboxed = () => {
    following.stop(); // Another box may hold another person.
    run();
  };
  const boxing = pictures && tray(pictures, reboxed);

  async function run() {
    const request = nextSignal();
    remember("search", toAddress(asked));
    if (pictures?.some((one) => one.unboxed)) return fill(results);
    if (!results.children.length) fill(results, loading());
    results.ariaBusy = "true";
    try {
      const { camera, methods, fusion, group_by, false_match_rate, limit } = asked;
      const { taken_by, taken_at, timing } = asked;
      const start = sighting
        ? { sighting: sighting.id }
        : { ...pictureFields(pictures), camera: taken_by, captured_at: taken_at };
      const probe = (await following.load(request)) || start;
      const ranking = { methods, fusion, group_by, false_match_rate, timing };
      const within = { cameras: camera, ...times(asked), limit: limit + following.spare() };
      const fields = { ...probe, ...within, ...ranking };
      show(following.sift(await call("POST", "search", { fields, signal: request })));
    } catch (error) {
      if (request.aborted) return;
      fill(results, h("div.panel", failure(error, run)));
      if (error.status !== undefined) results.scrollIntoView({ block: "nearest" });
    }
    results.ariaBusy = "false";
  }

  function show(answer) {
    const { length } = answer.fused.matches;
    const beside = () => (sighting ? crop(sighting.id) : boxing.first());
    const open = (id, more) => openSighting(id, run, { beside: beside(), more });
    const extend = () => set("limit")(Math.min(length + MORE_RESULTS, MOST_RESULTS));
    const more = answer.more && length < MOST_RESULTS && h("div.end", button("Show more", extend));
    const origin = asked.follow ? null : (sighting?.camera ?? asked.taken_by);
    fill(
      results,
      verdict(answer, origin, asked.false_match_rate, scope(asked, answer.searched, sighting)),
      length > 0 && rankings(answer, asked.group_by, open, more, following.buttons),
    );
  }

  function subject() {
    if (sighting) {
      const { id, camera, person, captured_at: time } = sighting;
      const name = person && h("span.pill", named(person));
      return h(
        "div.subject",
        crop(id),
        h("div", h("strong", named(camera)), h("small", exact(time)), name),
      );
    }
    const names = new Set([...cameras.map(({ name }) => name), asked.taken_by].filter(Boolean));
    const choices = [["", "Unknown"], ...[...names].map((name) => [name, name])];
    const takenBy = field("Taken by", select(choices, asked.taken_by, set("taken_by")));
    return h(
      "div.subject",
      boxing.previews,
      h("div", takenBy, h("small", "Pick a picture to box the person in it.")),
    );
  }

  const option = ([name, [title, ...choices]]) =>
    field(title, select(choices, asked[name], set(name)));
  const wide = matchMedia("(width >= 800px)").matches;
  const fold = (title, open, ...content) =>
    h("details.panel.fold", { open }, h("summary", title), h("div.settings", content));
  const takenAt = pictures && instantField("Taken at, if known", asked.taken_at, set("taken_at"));
  const aside = h(
    "aside",
    h(
      "section.panel.probe",
      h("header", h("h1", "Looking for"), button("New search", link("search"), { kind: "quiet" })),
      subject(),
      h(
        "div.actions",
        watchButton(() =>
          sighting ? { sighting: sighting.id } : { pictures, camera: asked.taken_by },
        ),
      ),
    ),
    fold("Where and when", wide, takenAt, windowFields(cameras, asked, run)),
    fold(
      "Ranking",
      false,
      methodChoice(methods, asked.methods, set("methods")),
      Object.entries(OPTIONS).map(option),
    ),
  );
  boxing?.stage.classList.add("panel");
  run();
  return h("div.search", aside, h("div.found", boxing?.stage, following.panel, results));
}

/** What was searched, with a button to drop each filter. */
function scope(asked, { sightings: total }, sighting) {
  const only = asked.methods.length ? [["methods", listed(asked.methods.map(methodTitle))]] : [];
  const chips = [...inWords(asked), ...only].map(([name, words]) => {
    const href = link("search", toAddress({ ...asked, [name]: null }));
    return h("a.pill", { href, title: "Drop this filter" }, h("span", words), icon("close"));
  });
  const searched = `Searched ${chips.length ? "" : "all "}${counted(total, "sighting")}`;
  const less = asked.follow
    ? " for more like those confirmed"
    : sighting && ", leaving out its own track";
  return h("div.scope", h("span", searched, less), chips);
}

/** None chosen stands for all. */
function methodChoice(methods, chosen, onChange) {
  const onchange = ({ target }) => {
    const ticked = [...group.querySelectorAll(":checked")].map((input) => input.value);
    if (ticked.length) return onChange(ticked.length < methods.length ? ticked : []);
    target.checked = true;
    complain(new Error("a search needs at least one method"));
  };
  const box = (name) =>
    checkbox(methodTitle(name), "methods", !chosen.length || chosen.includes(name), name);
  const group = h(
    "div.field",
    { role: "group", ariaLabel: "Methods", onchange },
    h("span", "Methods"),
    methods.map(box),
  );
  return group;
}

function emptyGallery() {
  const advice =
    "A search looks through the pictures that your cameras have enrolled. There are none yet.";
  return empty(
    "gallery",
    "The gallery is empty",
    advice,
    button("Go to the gallery", link("gallery")),
  );
}

function invitation(choose, lost) {
  const gallery = h("a", { href: link("gallery") }, "gallery");
  const advice = lost
    ? "The picture of this search was not kept. Choose it again, and the same settings apply."
    : ["Start from a picture, or from any sighting in the ", gallery, "."];
  return h(
    "div.invitation",
    h("h1", "Where else did this person appear?"),
    h("p.muted", advice),
    dropZone(
      "Drop, paste or choose pictures",
      "Crops of one person, or a whole frame. They are not stored.",
      choose,
    ),
    samples(choose),
  );
}
