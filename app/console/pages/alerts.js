// Alerts: the watches on one side, and on the other what they find, as they find it.

import { link, replace } from "../lib/address.js";
import { call, caller, can, get } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact, listed, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { everyBeat, whenChanged } from "../lib/live.js";
import { sentence } from "../lib/wording.js";
import { pager } from "../parts/cards.js";
import { button, checkbox, heading } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { empty } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { howMany, howOften, watchPicture, watchTitle } from "../parts/watch.js";

const PAGE = 48;
const MOST_WATCHES = 1000;
const RETRY_MS = 2000;
const SILENCE_MS = 40_000; // The server says something at least every 15 seconds.
const RAREST = 1e-6;

export async function alerts(params, signal) {
  const only = parseInt(params.get("watch")) || null;
  const [side, health] = [h("aside"), h("span.health", { role: "status" })];
  let [watches, shown, arrived] = [new Map(), null, 0];

  async function readWatches() {
    const read = (running) =>
      get("watches", { running, order: "newest", limit: MOST_WATCHES }, signal);
    const all = (await Promise.all([true, false].map(read))).flatMap((page) => page.watches);
    watches = new Map(all.map((one) => [one.id, one]));
    const state = JSON.stringify(all.map(asShown));
    if (state === shown) return;
    shown = state;
    const open = side.querySelector("details")?.open ?? watches.get(only)?.state === "ended";
    const tiles = Map.groupBy(all, (one) => one.state === "ended");
    const tile = (one) => watchTile(one, one.id === only);
    fill(
      side,
      tiles.get(false)?.map(tile) ?? (all.length > 0 && h("p.panel.muted", "No watch is running.")),
      tiles.has(true) &&
        h("details.ended", { open }, h("summary", "Ended"), tiles.get(true).map(tile)),
    );
  }

  async function read(paging) {
    const page = await get("alerts", { watch: only, order: "newest", ...paging }, signal);
    await readWatches();
    const withSubject = (one) => ({ ...one, subject: subjectOf(watches.get(one.watch)) });
    return { ...page, alerts: page.alerts.map(withSubject) };
  }

  /** Watches come, go and end without a change to the gallery, and their alerts show it. */
  async function checkWatches() {
    const before = shown;
    await readWatches();
    if (shown !== before) await pages.update();
  }

  async function arrive(news) {
    await pages.update();
    document.title = `(${(arrived += news.length)}) Alerts · Resight`;
  }

  const { alerts: latest } = await get("alerts", { order: "newest", limit: 1 }, signal);
  const known = latest[0]?.id ?? 0;
  const draw = (alert) => alertTile(alert, alert.id > known);
  const nothing = () => (watches.size ? noAlerts() : noWatches());
  const source = { name: "alerts", size: PAGE, read, draw, nothing };
  const pages = pager(h("div.alerts", { role: "log" }), source, signal);
  whenChanged(pages.update, signal, { wantsNew: () => false });
  everyBeat(() => checkWatches().catch(() => {}), signal);
  listen(only, known, arrive, health, signal);
  return [
    heading(
      "Alerts",
      "Each is a candidate for you to judge.",
      only && h("a.pill", { href: link("alerts") }, "Show every watch's"),
      health,
    ),
    h("div.watching", side, h("div", pages.nodes)),
  ];
}

/** Hand over each batch of alerts, and take up again where the stream broke off. */
async function listen(watch, after, arrive, health, signal) {
  const say = (state, text) =>
    Object.assign(health, { className: `health ${state}`, textContent: text });
  while (!signal.aborted) {
    const silence = new AbortController();
    let timer;
    try {
      const options = {
        params: { watch, after },
        signal: AbortSignal.any([signal, silence.signal]),
      };
      const body = await call("GET", "alerts/stream", options);
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      say("up", "Live");
      for (let text = "", part; !(part = await reader.read()).done;) {
        clearTimeout(timer);
        timer = setTimeout(() => silence.abort(), SILENCE_MS);
        const lines = (text + part.value).split("\n");
        text = lines.pop();
        const news = lines
          .filter((one) => one.startsWith("data: "))
          .map((one) => JSON.parse(one.slice(6)));
        if (news.length) await arrive(news);
        after = news.at(-1)?.id ?? after;
      }
    } catch {
      silence.abort();
    }
    clearTimeout(timer);
    say("down", "Not connected; trying again");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** As much of a watch as decides its picture. */
function subjectOf({ id, sighting, pictures } = {}) {
  return { id, sighting, pictures };
}

/** A watch with its figures in words, which change less often than the figures do. */
function asShown({ false_alert_rate: _, false_alerts_per_day: perDay, catches, ...rest }) {
  return { ...rest, pace: howOften(perDay), catches: Number.isFinite(catches) && howMany(catches) };
}

function watchTile(watch, chosen) {
  const { id, state, obstacle, cameras, until, automatic, pace, catches, key } = asShown(watch);
  const ended = state === "ended";
  return h(
    "div.panel.watch",
    { ariaCurrent: chosen && "true" },
    watchPicture(watch),
    h(
      "div",
      h("strong", watchTitle(watch)),
      h("small", cameras.length ? named(listed(cameras)) : "All cameras"),
      h("small", `${ended ? "Ended" : "Until"} ${exact(until)}`),
      state === "watching" && h("small", `False alerts${automatic ? " (automatic)" : ""}: ${pace}`),
      state === "watching" && catches && h("small", catches),
      obstacle && h("small.wary", sentence(obstacle)),
      !ended &&
        watch.expires_at &&
        h("small.wary", `It ends ${exact(watch.expires_at)}, when its subject expires.`),
      h(
        "footer",
        h("a", { href: link("alerts", { watch: id }) }, counted(watch.alerts, "alert")),
        (can("admin") || key === caller.name) &&
          button(ended ? "Delete" : "End", () => askToEnd(watch, ended), { kind: "quiet" }),
      ),
    ),
  );
}

function alertTile(alert, isNew) {
  const subject = () => watchPicture(alert.subject);
  const { sighting, stranger_share: share, delivery } = alert;
  const odds = Number((1 / Math.max(share, RAREST)).toPrecision(1));
  const likeness =
    share === null
      ? "Enrolled under this name"
      : `${share < RAREST ? "Under" : "About"} 1 in ${number(odds)} strangers looks as alike`;
  const onclick = () =>
    openSighting(sighting.id, { beside: subject(), more: [["Alert", likeness]] });
  return h(
    `button.panel.alert${isNew ? ".new" : ""}`,
    { type: "button", onclick },
    h("figure", subject(), h("figcaption", "Watched")),
    h("figure", crop(sighting.id), h("figcaption", "Seen")),
    h(
      "div",
      h("span.pill", watchTitle({ ...alert, id: alert.watch })),
      h("strong", named(sighting.camera)),
      h("span", exact(sighting.captured_at)),
      h("small", likeness),
      ["retrying", "failed"].includes(delivery) &&
        h("small.wary", icon("alert"), "The webhook has not taken it"),
    ),
  );
}

function askToEnd(watch, ended) {
  const alerts = counted(watch.alerts, "alert");
  const effect = ended
    ? `Its note and its ${alerts} will go too. The sightings stay in the gallery.`
    : `It raises no more alerts${watch.pictures ? ", and its picture is wiped" : ""}.`;
  const also = !ended && checkbox(`Delete it too, with its note and its ${alerts}`, "erase");
  ask([ended ? "Delete " : "End ", watchTitle(watch)], [h("p.muted", effect), also], {
    verb: ended ? "Delete" : "End watch",
    kind: "destroy",
    async submit({ erase = ended }) {
      await call("DELETE", `watches/${watch.id}`, { params: { erase } });
      replace("alerts");
    },
  });
}

function noAlerts() {
  return empty("alerts", "No alerts yet", "They appear here as soon as a watch finds someone.");
}

function noWatches() {
  const advice =
    "To be told when someone returns, choose Watch in a search, on a sighting or on a person's page.";
  return empty("alerts", "Nobody is being watched for", advice, button("Search", link("search")));
}
