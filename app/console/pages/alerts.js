// Alerts: the watches on one side, and on the other what they find, as they find it.

import { link, refresh, replace } from "../lib/address.js";
import { call, caller, can, get } from "../lib/api.js";
import { crop, imageOf, lazyPicture } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact, listed, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { sentence } from "../lib/wording.js";
import { pager } from "../parts/cards.js";
import { button, heading } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { empty } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { howMany, howOften } from "../parts/watch.js";

const PAGE = 48;
const MOST_WATCHES = 1000;
const MOST_ALERTS = 1200;
const REFRESH_MS = 10_000;
const RETRY_MS = 2000;
const SILENCE_MS = 40_000; // The server says something at least every 15 seconds.
const RAREST = 1e-6;

export async function alerts(params, signal) {
  const only = parseInt(params.get("watch")) || null;
  const [side, list, found] = [h("aside"), h("div.alerts", { role: "log" }), h("div")];
  const health = h("span.health", { role: "status" });
  const files = new Map();
  let [watches, shown] = [new Map(), null];

  async function readWatches() {
    const read = (running) =>
      get("watches", { running, order: "newest", limit: MOST_WATCHES }, signal);
    const all = (await Promise.all([true, false].map(read))).flatMap((page) => page.watches);
    const before = [...watches.values()];
    watches = new Map(all.map((one) => [one.id, one]));
    // What has been erased must leave the screen too.
    if (before.some((one) => !(watches.get(one.id)?.alerts >= one.alerts))) return refresh();
    const state = JSON.stringify(all.map(asShown));
    if (state === shown) return;
    shown = state;
    const open = side.querySelector("details")?.open ?? watches.get(only)?.state === "ended";
    const tiles = Map.groupBy(all, (one) => one.state === "ended");
    const tile = (one) => watchTile(one, subject(one), one.id === only);
    fill(
      side,
      tiles.get(false)?.map(tile) ?? h("p.panel.muted", "No watch is running."),
      tiles.has(true) &&
        h("details.ended", { open }, h("summary", "Ended"), tiles.get(true).map(tile)),
    );
  }

  function subject({ id, sighting, state } = {}) {
    if (sighting) return crop(sighting);
    if (!id || state === "ended") return h("span.crop.wiped");
    return lazyPicture(async () => {
      files.set(id, files.get(id) ?? get(`watches/${id}/picture`));
      return imageOf(await files.get(id));
    });
  }

  const tile = (alert) => alertTile(alert, () => subject(watches.get(alert.watch)));
  const readPage = (after) =>
    get("alerts", { watch: only, order: "newest", limit: PAGE, after }, signal);

  async function arrive(news) {
    await readWatches();
    const tiles = news.map(tile).reverse();
    for (const one of tiles) one.classList.add("new");
    list.prepend(...tiles);
    found.querySelector(".empty")?.remove();
    if (list.children.length > MOST_ALERTS + PAGE) refresh();
    document.title = `(${list.querySelectorAll(".new").length}) Alerts · Resight`;
  }

  const first = await readPage();
  await readWatches();
  if (!watches.size) return noWatches();
  async function fetchPage(after) {
    const page = after ? await readPage(after) : first;
    return { items: page.alerts.map(tile), next: page.next };
  }
  fill(found, pager(list, fetchPage, noAlerts, signal));
  const timer = setInterval(() => readWatches().catch(() => {}), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  listen(only, first.alerts[0]?.id ?? 0, arrive, health, signal);
  return [
    heading(
      "Alerts",
      "Each is a candidate for you to judge.",
      only && h("a.pill", { href: link("alerts") }, "Show every watch's"),
      health,
    ),
    h("div.watching", side, found),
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

/** A watch with its figures in words, which change less often than the figures do. */
function asShown({ false_alert_rate: _, false_alerts_per_day: perDay, catches, ...rest }) {
  return { ...rest, pace: howOften(perDay), catches: Number.isFinite(catches) && howMany(catches) };
}

function title({ id, person, note }) {
  return named([person, note].filter(Boolean).join(" · ") || `Watch ${id}`);
}

function watchTile(watch, picture, chosen) {
  const { id, state, obstacle, cameras, until, automatic, pace, catches, key } = asShown(watch);
  const ended = state === "ended";
  return h(
    "div.panel.watch",
    { ariaCurrent: chosen && "true" },
    picture,
    h(
      "div",
      h("strong", title(watch)),
      h("small", cameras.length ? named(listed(cameras)) : "All cameras"),
      h("small", `${ended ? "Ended" : "Until"} ${exact(until)}`),
      state === "watching" && h("small", `False alerts${automatic ? " (automatic)" : ""}: ${pace}`),
      state === "watching" && catches && h("small", catches),
      state === "uncalibrated" && h("small.wary", sentence(obstacle)),
      h(
        "footer",
        h("a", { href: link("alerts", { watch: id }) }, counted(watch.alerts, "alert")),
        (can("admin") || key === caller.name) &&
          button(ended ? "Delete" : "End", () => askToEnd(watch, ended), { kind: "quiet" }),
      ),
    ),
  );
}

function alertTile(alert, subject) {
  const { sighting, stranger_share: share, delivery } = alert;
  const odds = Number((1 / Math.max(share, RAREST)).toPrecision(1));
  const likeness =
    share === null
      ? "Enrolled under this name"
      : `${share < RAREST ? "Under" : "About"} 1 in ${number(odds)} strangers looks as alike`;
  const onclick = () =>
    openSighting(sighting.id, refresh, { beside: subject(), more: [["Alert", likeness]] });
  return h(
    "button.panel.alert",
    { type: "button", onclick },
    h("figure", subject(), h("figcaption", "Watched")),
    h("figure", crop(sighting.id), h("figcaption", "Seen")),
    h(
      "div",
      h("span.pill", title({ ...alert, id: alert.watch })),
      h("strong", named(sighting.camera)),
      h("span", exact(sighting.captured_at)),
      h("small", likeness),
      ["retrying", "failed"].includes(delivery) &&
        h("small.wary", icon("alert"), "The webhook has not taken it"),
    ),
  );
}

function askToEnd(watch, erase) {
  const effect = erase
    ? `Its ${counted(watch.alerts, "alert")} will go too. The sightings stay in the gallery.`
    : `It raises no more alerts${watch.pictures ? ", and its picture is wiped" : ""}. Those so far stay.`;
  ask([erase ? "Delete " : "End ", title(watch)], h("p.muted", effect), {
    verb: erase ? "Delete" : "End watch",
    kind: "destroy",
    async submit() {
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
