// Search: a probe and its settings on one side, and what was found on the other. The address holds
// the whole search, but for a probe's pictures, which stay in this page's memory.

import { link, refresh, remember, replace } from "../lib/address.js";
import { call, get, latestOnly, unlessGone } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { counted, exact, listed } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { whenChanged } from "../lib/live.js";
import { methodTitle } from "../lib/wording.js";
import { button, checkbox, field, select } from "../parts/controls.js";
import { instantField, inWords, readCameras, times, windowFields } from "../parts/filters.js";
import { follower } from "../parts/follow.js";
import { Marks } from "../parts/marks.js";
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
const MOST_CHECKED = 500;
const PROBES_KEPT = 10;

/** The last probes' pictures, under the random names by which Back finds them. */
const probes = new Map();

export async function search(params, signal) {
  const [cameras, bundle] = await Promise.all([readCameras(signal), get("bundle", {}, signal)]);
  if (!cameras.length) return emptyGallery();
  const asked = fromAddress(params, Object.keys(bundle.methods));
  const [pictures, marks] = [probes.get(asked.pictures), new Marks(asked)];

  async function choose(files, camera) {
    const { pictures, unread } = await readPictures(files);
    if (signal.aborted) return;
    if (unread.length) toast(complaint(`left out what is not a picture: ${listed(unread)}`));
    if (!pictures.length) return;
    const lost = asked.pictures && !probes.has(asked.pictures);
    if (lost && (!marks.begun || marks.areAbout(pictures))) {
      for (const one of pictures.filter(({ sum }) => marks.boxes[sum]))
        Object.assign(one, { box: marks.boxes[one.sum], unboxed: false });
      keep(pictures, asked.pictures);
      replace("search", toAddress({ ...asked, taken_by: camera ?? asked.taken_by }));
    } else begin(pictures, { ...asked, taken_by: camera, taken_at: null });
  }

  receiveFiles(document.body, choose, signal);
  const sighting =
    asked.sighting && (await get(`sightings/${asked.sighting}`, {}, signal).catch(unlessGone));
  if (!sighting && !pictures && !(await marks.findAnchor(signal))) return invitation(choose, asked);
  const methods = Object.keys(bundle.methods);
  return workspace({ sighting, pictures }, marks, asked, { cameras, methods, choose }, signal);
}

function keep(pictures, name = Math.random().toString(36).slice(2, 10)) {
  probes.set(name, pictures);
  if (probes.size > PROBES_KEPT) probes.delete(probes.keys().next().value);
  return name;
}

/** Go to a new search, from which Back leads to the present one. */
function begin(pictures, asked) {
  const fresh = { sighting: null, follow: null, pictures: keep(pictures) };
  location.hash = link("search", toAddress({ ...asked, ...fresh }));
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

/** The probe has an enrolled `sighting` or `pictures`. If it is lost, what was confirmed remains. */
function workspace(probe, marks, asked, { cameras, methods, choose }, signal) {
  const { pictures } = probe;
  const [results, subject] = [h("div.results"), h("div.subject")];
  const nextSignal = latestOnly(signal);
  const set = (name) => (value) => {
    asked[name] = value;
    run();
  };
  const following = follower(probe, marks, run, signal);
  const boxing = pictures && tray(pictures, reboxed);
  /** The sightings that the results show, as they were then. */
  let shown = [];

  /** A box around somebody else begins a search of its own, and this one gets its box back. */
  function reboxed() {
    if (!marks.all.length || marks.areAbout(pictures)) return run();
    const copies = pictures.map((one) => ({ ...one }));
    for (const one of pictures) one.box = marks.boxes[one.sum];
    begin(copies, asked);
  }

  async function run() {
    const request = nextSignal();
    remember("search", toAddress(asked));
    if (pictures?.some((one) => one.unboxed)) return fill(results);
    if (!results.children.length) fill(results, loading());
    results.ariaBusy = "true";
    try {
      await following.load(request);
      asked.follow = marks.anchor;
      remember("search", toAddress(asked));
      probe.sighting &&= await get(`sightings/${asked.sighting}`, {}, request).catch(unlessGone);
      if (!pictures && !probe.sighting && !marks.anchor) return refresh();
      if (!pictures) showSubject();
      const { camera, methods, fusion, group_by, false_match_rate, timing, limit } = asked;
      const ranking = { methods, fusion, group_by, false_match_rate, timing };
      const within = { cameras: camera, ...times(asked), limit: limit + marks.waiting.length };
      const fields = { ...probeFields(), ...within, ...ranking };
      show(following.sift(await call("POST", "search", { fields, signal: request }), limit));
    } catch (error) {
      if (request.aborted) return;
      fill(results, h("div.panel", failure(error, run)));
      if (error.status !== undefined) results.scrollIntoView({ block: "nearest" });
    }
    results.ariaBusy = "false";
  }

  function probeFields() {
    if (marks.anchor) return { sighting: marks.anchor, probe: "person" };
    if (!pictures) return { sighting: probe.sighting.id };
    return { ...pictureFields(pictures), camera: asked.taken_by, captured_at: asked.taken_at };
  }

  /** The candidates stay where they are, unless something on the screen has changed. */
  async function catchUp() {
    const before = shown.slice(0, MOST_CHECKED);
    const id = [...new Set(before.map((one) => one.id))];
    const page = id.length > 0 && (await get("sightings", { id, limit: id.length }, signal));
    if (results.ariaBusy === "true") return true;
    const names = new Map(page.sightings?.map((one) => [one.id, one.person]));
    const differs = before.some((one) => names.get(one.id) !== one.person);
    if (differs || (await following.load(nextSignal()))) await run();
  }

  function show(answer) {
    const { sighting } = probe;
    const { length } = answer.fused.matches;
    const matches = [answer.fused.matches, ...Object.values(answer.methods)].flat();
    shown = [sighting, ...matches.map((match) => match.sighting)].filter(Boolean);
    const beside = () => (pictures ? boxing.first() : crop(sighting?.id ?? marks.anchor));
    const open = (id, more) => openSighting(id, { beside: beside(), more });
    const extend = () => set("limit")(Math.min(length + MORE_RESULTS, MOST_RESULTS));
    const more = answer.more && length < MOST_RESULTS && h("div.end", button("Show more", extend));
    const origin = asked.follow ? null : (sighting?.camera ?? asked.taken_by);
    fill(
      results,
      verdict(answer, origin, asked.false_match_rate, scope(asked, answer.searched, sighting)),
      length > 0 && rankings(answer, asked.group_by, open, more, following.buttons),
    );
  }

  function showSubject() {
    if (probe.sighting) {
      const { id, camera, person, captured_at: time } = probe.sighting;
      const name = person && h("span.pill", named(person));
      fill(subject, crop(id), h("div", h("strong", named(camera)), h("small", exact(time)), name));
    } else if (pictures) {
      const names = new Set([...cameras.map(({ name }) => name), asked.taken_by].filter(Boolean));
      const choices = [["", "Unknown"], ...[...names].map((name) => [name, name])];
      const takenBy = field("Taken by", select(choices, asked.taken_by, set("taken_by")));
      const hint = h("small", "Pick a picture to box the person in it.");
      fill(subject, boxing.previews, h("div", takenBy, hint));
    } else {
      const again = dropZone("The picture was not kept", "Choose it again, for the report", choose);
      const deleted = h("p.muted", "The sighting that this search began from has been deleted.");
      patch(subject, asked.pictures ? again : deleted);
    }
  }

  function watched() {
    if (pictures) return { pictures, camera: asked.taken_by };
    return probe.sighting ? { sighting: probe.sighting.id } : { person: marks.person };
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
      subject,
      h("div.actions", watchButton(watched)),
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
  whenChanged(catchUp, signal, { wantsNew: () => false });
  showSubject();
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

function invitation(choose, { pictures, sighting }) {
  const gallery = h("a", { href: link("gallery") }, "gallery");
  const deleted = sighting && "That sighting has been deleted. ";
  const advice = pictures
    ? "The picture of this search was not kept. Choose it again, and the same settings apply."
    : [deleted, "Start from a picture, or from any sighting in the ", gallery, "."];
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
