// Review: one pair of tracks at a time, answered from the keyboard.

import { link } from "../lib/address.js";
import { call, get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { sendAnswer } from "../parts/answers.js";
import { button, heading } from "../parts/controls.js";
import { complain, empty, failure, loading, toast } from "../parts/notices.js";

const FETCHED = 3; // These are kept from other operators.
const MOST_SKIPPED = 40;
const ANSWERS_SHOWN = 12;
const GLANCE_MS = 500;

/**
 * Each answer as `{pair, id}`, and each skip as `{pair}`. They outlast the page, so that
 * an answer can be undone after a look at the person it made.
 */
const steps = [];

export function review(_, signal) {
  const [stage, answered, advice] = [h("div"), h("div"), h("span")];
  let [queue, busy, glance] = [[], false];
  window.name ||= Math.random().toString(36).slice(2); // It is this tab's, and outlasts a reload.

  /** A press counts only once what it is about has been on the screen for a glance. */
  function allow(keys) {
    answered.inert = !keys.length;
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
    const listing = { order: "newest", limit: ANSWERS_SHOWN };
    try {
      const skipped = steps.filter(isSkip).slice(-MOST_SKIPPED);
      if (!queue.length) {
        const asked = { limit: FETCHED, session: window.name, skip: skipped.map(idOf) };
        queue = (await get("review", asked, signal)).pairs;
        const { enough_answers: reason } = await get("site", {}, signal);
        fill(advice, reason && ` Further answers would add little: ${reason}.`);
      }
      const { answers } = await get("review/answers", listing, signal);
      const again = skipped.length > 0 && button("Show the skipped pairs", () => step(unskip));
      fill(stage, queue.length ? question(queue[0], buttons) : finished(again));
      const change = (past) => step(() => undo({ id: past.id, pair: past }));
      fill(answered, answers.length > 0 && pastAnswers(answers, change));
    } catch (error) {
      fill(
        stage,
        failure(error, () => step()),
      );
    }
    busy = false;
    awaitGlance();
  }

  async function answer(same) {
    const [pair] = queue;
    const json = { a: pair.a[0].id, b: pair.b[0].id, same };
    const recorded = await sendAnswer(json).catch((error) => {
      if ([404, 409].includes(error.status)) skip();
      throw error;
    });
    if (!recorded) return skip();
    steps.push({ pair: queue.shift(), id: recorded.id });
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
      if (!isSkip(past)) await call("DELETE", `review/answers/${past.id}`);
    } catch (error) {
      if (error.status === 404) forget();
      throw error;
    }
    forget();
    queue = past.pair.b.length ? [past.pair] : [];
    scrollTo(0, 0);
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
  const onKey = (event) => {
    if (document.querySelector("dialog")) return;
    const target = buttons[event.key.toLowerCase()];
    const modified = event.altKey || ((event.ctrlKey || event.metaKey) && target !== buttons.z);
    if (target?.isConnected && !modified && !event.repeat) target.click();
  };
  addEventListener("keydown", onKey, { signal });
  stage.addEventListener("settled", awaitGlance);

  fill(stage, loading());
  step();
  const purpose = "Your answers name people, and teach Resight your cameras.";
  return h("div.review", heading("Review", [purpose, advice], buttons.z), stage, answered);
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

function question({ a, b, confidence }, { n, s, y }) {
  return h(
    "section.panel.question",
    h("h2", "Are these the same person?"),
    confidence && h("p.muted", "Resight is unsure whether these belong to one visit."),
    h("div.pair", side(a), side(b)),
    h("footer", n, s, y),
  );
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
function pastAnswers(answers, onChange) {
  const one = (past) => {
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
  };
  return h(
    "section.panel",
    h("header", h("h2", "Latest answers")),
    h("div.answers", answers.map(one)),
  );
}

function finished(again) {
  const advice = "Pairs appear here once two cameras have tracks that might be one person.";
  return h("div.panel", empty("tick", "Nothing to review", advice, again));
}
