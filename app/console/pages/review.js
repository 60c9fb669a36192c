// Review: one pair of tracks at a time, answered from the keyboard.

import { link } from "../lib/address.js";
import { call, get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { brief, counted } from "../lib/format.js";
import { button, heading } from "../parts/controls.js";
import { complaint, empty, failure, loading, toast } from "../parts/notices.js";

const FETCHED = 10;
const MOST_SKIPPED = 40;

// These outlast the page, so that an answer can be undone after a look at the person it made.
const answered = [];
const skipped = [];

export function review(_, signal) {
  const [stage, tally] = [h("div"), h("span.muted.tally")];
  let [queue, busy] = [[], false];

  /** One step at a time, so that a second press cannot answer a pair that has not been seen. */
  async function step(action) {
    if (busy) return;
    busy = true;
    stage.ariaBusy = "true";
    await action?.().catch((error) => toast(complaint(error.message)));
    try {
      if (!queue.length) {
        const { pairs } = await get("review", { limit: FETCHED + skipped.length }, signal);
        queue = pairs.filter((pair) => !skipped.includes(idOf(pair)));
      }
      fill(stage, queue.length ? question(queue[0], buttons) : finished(() => step(unskip)));
    } catch (error) {
      fill(
        stage,
        failure(error, () => step()),
      );
    }
    fill(tally, answered.length > 0 && counted(answered.length, "answer"));
    buttons.z.disabled = !answered.length;
    stage.ariaBusy = "false";
    busy = false;
  }

  async function answer(same) {
    const [pair] = queue;
    const json = { a: pair.a[0].id, b: pair.b[0].id, same };
    const reply = await call("POST", "review/answers", { json }).catch((error) => {
      if ([404, 409].includes(error.status)) queue.shift();
      throw error;
    });
    answered.push({ id: reply.id, pair });
    queue.shift();
    const { person: name } = reply;
    toast(
      same
        ? ["Both are now ", h("a", { href: link("person", { name }) }, named(name))]
        : "Marked as different",
    );
  }

  async function skip() {
    skipped.push(idOf(queue.shift()));
    if (skipped.length > MOST_SKIPPED) skipped.shift();
  }

  async function unskip() {
    skipped.length = 0;
  }

  async function undo() {
    const { id, pair } = answered.at(-1);
    await call("DELETE", `review/answers/${id}`).catch((error) => {
      if (error.status === 404) answered.pop();
      throw error;
    });
    answered.pop();
    queue = [pair];
    toast("Undone");
  }

  const buttons = {
    n: button("Different", () => step(() => answer(false)), { symbol: "close", key: "N" }),
    s: button("Skip", () => step(skip), { kind: "quiet", key: "S" }),
    y: button("Same person", () => step(() => answer(true)), {
      kind: "primary",
      symbol: "tick",
      key: "Y",
    }),
    z: button("Undo", () => step(undo), { symbol: "undo", key: "Z" }),
  };
  const onKey = (event) => {
    const target = buttons[event.key.toLowerCase()];
    const modified = event.altKey || ((event.ctrlKey || event.metaKey) && target !== buttons.z);
    if (target?.isConnected && !modified && !event.repeat) target.click();
  };
  addEventListener("keydown", onKey, { signal });

  fill(stage, loading());
  step();
  return h(
    "div.review",
    heading(
      "Review",
      "Your answers name people, and teach Resight your cameras.",
      tally,
      buttons.z,
    ),
    stage,
  );
}

function idOf({ a, b }) {
  return [a[0].id, b[0].id].sort().join();
}

function question({ a, b }, { n, s, y }) {
  const pair = h("div.pair", side(a), side(b));
  return h(
    "section.panel.question",
    h("h2", "Are these the same person?"),
    pair,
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
      h("small", brief(time)),
      person && h("span.pill", named(person)),
    ),
  );
}

function finished(again) {
  const advice = [
    "Pairs appear here once two cameras have tracks that might be one person. To learn from your answers, run ",
    h("code", "resight train --from-gallery"),
  ];
  const action = skipped.length > 0 && button("Show the skipped pairs", again);
  return h("div.panel", empty("tick", "Nothing to review", advice, action));
}
