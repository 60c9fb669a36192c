// Review: one pair of tracks at a time, answered from the keyboard.

import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { whenChanged } from "../lib/live.js";
import { sendAnswer, takeBack } from "../parts/answers.js";
import { pager } from "../parts/cards.js";
import { button, heading, panel } from "../parts/controls.js";
import { complain, empty, failure, loading, toast } from "../parts/notices.js";

const FETCHED = 3; // These are kept from other operators.
const MOST_SKIPPED = 40;
const PAGE = 24;
const GLANCE_MS = 500;

/**
 * Each answer as `{pair}` with what was recorded, and each skip as `{pair}` alone. They outlast
 * the page, so that an answer can be undone after a look at the person it made.
 */
const steps = [];

export function review(_, signal) {
  const stage = h("div", { tabIndex: -1 });
  const [asking, advice] = [h("section.panel.question"), h("span")];
  let [queue, busy, glance] = [[], false];
  window.name ||= Math.random().toString(36).slice(2); // It is this tab's, and outlasts a reload.

  /** A press counts only once what it is about has been on the screen for a glance. */
  function allow(keys) {
    answered.ariaDisabled = String(!keys.length);
    for (const [key, one] of Object.entries(buttons))
      one.ariaDisabled = String(!keys.includes(key));
  }

  function awaitGlance() {
    if (busy) return;
    const seen = [...stage.querySelectorAll(".shots")].every((side) => side.querySelector("img"));
    const keys = ["s", steps.length > 0 && "z", seen && ["y", "n"]].flat();
    clearTimeout(glance);
    glance = setTimeout(allow, GLANCE_MS, keys);
  }

  async function step(action) {
    if (busy) return;
    busy = true;
    clearTimeout(glance);
    allow([]);
    await action?.().catch(complain);
    const again = () => step();
    await Promise.all([showNext(), answers.update()]).catch((error) =>
      fill(stage, failure(error, again)),
    );
    busy = false;
    awaitGlance();
  }

  async function showNext() {
    const skipped = steps.filter(isSkip).slice(-MOST_SKIPPED);
    queue = await asNow(queue, signal);
    if (!queue.length) {
      const asked = { limit: FETCHED, session: window.name, skip: skipped.map(idOf) };
      queue = (await get("review", asked, signal)).pairs;
      const { enough_answers: reason } = await get("site", {}, signal);
      fill(advice, reason && ` Further answers would add little: ${reason}.`);
    }
    const again = skipped.length > 0 && button("Show the skipped pairs", () => step(unskip));
    if (queue.length) fill(asking, question(queue[0]), footer);
    fill(stage, queue.length ? asking : finished(again));
  }

  /** Someone else's change holds up the operator only if it touches the pair on the screen. */
  async function catchUp() {
    const before = JSON.stringify(queue[0]);
    const [pair] = await asNow(queue.slice(0, 1), signal);
    await (pair && JSON.stringify(pair) === before ? answers.update() : step());
  }

  async function answer(same) {
    const [pair] = queue;
    const json = { a: pair.a[0].id, b: pair.b[0].id, same };
    const recorded = await sendAnswer(json).catch((error) => {
      if ([404, 409].includes(error.status)) skip();
      throw error;
    });
    if (!recorded) return skip();
    steps.push({ ...recorded, pair: queue.shift() });
    toast(same ? ["Both are now ", personLink(recorded.person)] : "Marked as different");
  }

  async function skip() {
    steps.push({ pair: queue.shift() });
  }

  async function unskip() {
    steps.splice(0, steps.length, ...steps.filter((one) => !isSkip(one)));
  }

  async function undo(past) {
    const others = steps.filter((one) => (isSkip(past) ? one !== past : one.id !== past.id));
    const forget = () => steps.splice(0, steps.length, ...others);
    try {
      if (!isSkip(past)) await takeBack(past);
    } catch (error) {
      if (error.status === 404) forget();
      throw error;
    }
    forget();
    queue = [past.pair];
    scrollTo(0, 0);
    stage.focus({ preventScroll: true });
    toast("Undone");
  }

  const act = (text, action, key, look) => {
    const press = () => made.ariaDisabled !== "true" && step(action);
    const made = button(text, press, { key, ...look });
    return made;
  };
  const buttons = {
    n: act("Different", () => answer(false), "N", { symbol: "close" }),
    s: act("Skip", skip, "S", { kind: "quiet" }),
    y: act("Same person", () => answer(true), "Y", { kind: "primary", symbol: "tick" }),
    z: act("Undo", () => undo(steps.at(-1)), "Z", { symbol: "undo" }),
  };
  const footer = h("footer", buttons.n, buttons.s, buttons.y);
  const change = (past) =>
    answered.ariaDisabled !== "true" && step(() => undo({ id: past.id, pair: past }));
  const source = {
    name: "answers",
    size: PAGE,
    read: (paging) => get("review/answers", { order: "newest", ...paging }, signal),
    draw: (past) => pastAnswer(past, change),
    nothing: () => h("p.muted", "None yet."),
  };
  const answers = pager(h("div.answers"), source, signal);
  const answered = panel("Answers, latest first", answers.nodes);
  const onKey = (event) => {
    if (document.querySelector("dialog")) return;
    const target = buttons[event.key.toLowerCase()];
    const modified = event.altKey || ((event.ctrlKey || event.metaKey) && target !== buttons.z);
    if (target?.isConnected && !modified && !event.repeat) target.click();
  };
  addEventListener("keydown", onKey, { signal });
  stage.addEventListener("settled", awaitGlance);

  whenChanged(catchUp, signal, { wantsNew: () => !queue.length });
  fill(stage, loading());
  step();
  const purpose = "Your answers name people, and teach Resight your cameras.";
  return h("div.review", heading("Review", [purpose, advice], buttons.z), stage, answered);
}

/** Pairs with the names that they have by now, less those of which a side has been deleted. */
async function asNow(pairs, signal) {
  const id = pairs.flatMap(({ a, b }) => [...a, ...b]).map((one) => one.id);
  const { sightings } = id.length ? await get("sightings", { id }, signal) : {};
  const now = (side) => side.flatMap((one) => sightings.filter(({ id }) => id === one.id));
  return pairs
    .map((pair) => ({ ...pair, a: now(pair.a), b: now(pair.b) }))
    .filter(({ a, b }) => a.length && b.length);
}

function isSkip({ id }) {
  return id === undefined;
}

function idOf({ pair: { a, b } }) {
  return `${a[0].track_id}-${b[0].track_id}`;
}

function personLink(name) {
  return h("a", { href: link("person", { name }) }, named(name));
}

function question({ a, b, confidence }) {
  return [
    h("h2", "Are these the same person?"),
    confidence && h("p.muted", "Resight is unsure whether these belong to one visit."),
    h("div.pair", side(a), side(b)),
  ];
}

function side(sightings) {
  const [{ camera, captured_at: time }] = sightings;
  const person = sightings.find((one) => one.person)?.person;
  return h(
    "figure",
    h(
      "div.shots",
      sightings.map(({ id }) => crop(id)),
    ),
    h(
      "figcaption",
      h("strong", named(camera)),
      h("small", exact(time)),
      person && h("span.pill", named(person)),
    ),
  );
}

/** Changing an answer undoes it, and asks again. */
function pastAnswer(past, onChange) {
  const { a, b, same, person, key, time } = past;
  const said = b.length ? "Same person" : "Same as a picture";
  return h(
    "div.answer",
    crop(a[0].id),
    b.length ? crop(b[0].id) : h("span.crop"),
    h(
      "div",
      h("strong", same ? said : "Different"),
      person && personLink(person),
      h("small", key && [named(key), ", "], time && exact(time)),
      button("Change", () => onChange(past)),
    ),
  );
}

function finished(again) {
  const advice = "Pairs appear here once two cameras have tracks that might be one person.";
  return h("div.panel", empty("tick", "Nothing to review", advice, again));
}
