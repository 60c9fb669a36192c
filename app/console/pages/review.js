// Review: one pair of tracks at a time, answered from the keyboard.

import { link } from "../lib/address.js";
import { call, get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact } from "../lib/format.js";
import { button, heading } from "../parts/controls.js";
import { complain, empty, failure, loading, toast } from "../parts/notices.js";

const FETCHED = 10;
const MOST_SKIPPED = 40;
const ANSWERS_SHOWN = 12;
const GLANCE_MS = 500;

/**
 * Each answer as `{pair, id, person}`, and each skip as `{pair}`. They outlast the page, so that
 * an answer can be undone after a look at the person it made.
 */
const steps = [];

export function review(_, signal) {
  const [stage, answered] = [h("div"), h("div")];
  let [queue, busy, glance] = [[], false];

  /** A press counts only once what it is about has been on the screen for a glance. */
  function allow(keys) {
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
    try {
      const skipped = steps
        .filter(isSkip)
        .slice(-MOST_SKIPPED)
        .map(({ pair }) => idOf(pair));
      if (!queue.length) {
        const { pairs } = await get("review", { limit: FETCHED + skipped.length }, signal);
        queue = pairs.filter((pair) => !skipped.includes(idOf(pair)));
      }
      const again = skipped.length > 0 && button("Show the skipped pairs", () => step(unskip));
      fill(stage, queue.length ? question(queue[0], buttons) : finished(again));
    } catch (error) {
      fill(
        stage,
        failure(error, () => step()),
      );
    }
    const answers = steps.filter((one) => !isSkip(one));
    const change = (past) => buttons.z.ariaDisabled !== "true" && step(() => undo(past));
    fill(answered, answers.length > 0 && pastAnswers(answers, change));
    busy = false;
    awaitGlance();
  }

  async function answer(same) {
    const [pair] = queue;
    const json = { a: pair.a[0].id, b: pair.b[0].id, same };
    const { id, person } = await call("POST", "review/answers", { json }).catch((error) => {
      if ([404, 409].includes(error.status)) steps.push({ pair: queue.shift() });
      throw error;
    });
    steps.push({ pair: queue.shift(), id, person });
    toast(same ? ["Both are now ", personLink(person)] : "Marked as different");
  }

  async function skip() {
    steps.push({ pair: queue.shift() });
  }

  async function unskip() {
    steps.splice(0, steps.length, ...steps.filter((one) => !isSkip(one)));
  }

  async function undo(past) {
    const forget = () => steps.splice(steps.indexOf(past), 1);
    try {
      if (!isSkip(past)) await withdraw(past);
    } catch (error) {
      if (error.final || error.status === 404) forget();
      throw error;
    }
    forget();
    queue = [past.pair];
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
    const target = buttons[event.key.toLowerCase()];
    const modified = event.altKey || ((event.ctrlKey || event.metaKey) && target !== buttons.z);
    if (target?.isConnected && !modified && !event.repeat) target.click();
  };
  addEventListener("keydown", onKey, { signal });
  stage.addEventListener("settled", awaitGlance);

  fill(stage, loading());
  step();
  const purpose = "Your answers name people, and teach Resight your cameras.";
  return h("div.review", heading("Review", purpose, buttons.z), stage, answered);
}

/** Undoing takes the answer's name off both tracks, so it must still be the answer's own. */
async function withdraw({ pair, id, person }) {
  for (const [first] of person ? [pair.a, pair.b] : []) {
    const { person: now } = await get(`sightings/${first.id}`);
    if (now === null || now === person) continue;
    const cause = `that answer stays, since it was named “${now}” afterwards. Split that person instead`;
    throw Object.assign(new Error(cause), { final: true });
  }
  await call("DELETE", `review/answers/${id}`);
}

function isSkip({ id }) {
  return id === undefined;
}

function idOf({ a, b }) {
  return [a[0].id, b[0].id].sort().join();
}

function personLink(name) {
  return h("a", { href: link("person", { name }) }, named(name));
}

function question({ a, b }, { n, s, y }) {
  return h(
    "section.panel.question",
    h("h2", "Are these the same person?"),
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
    const { pair, person } = past;
    const said = [h("strong", person ? "Same person" : "Different"), person && personLink(person)];
    return h(
      "div.answer",
      crop(pair.a[0].id),
      crop(pair.b[0].id),
      h(
        "div",
        said,
        button("Change", () => onChange(past)),
      ),
    );
  };
  const header = h(
    "header",
    h("h2", "Your last answers"),
    h("small", counted(answers.length, "answer")),
  );
  return h(
    "section.panel",
    header,
    h("div.answers", answers.slice(-ANSWERS_SHOWN).reverse().map(one)),
  );
}

function finished(again) {
  const advice = "Pairs appear here once two cameras have tracks that might be one person.";
  return h("div.panel", empty("tick", "Nothing to review", advice, again));
}
