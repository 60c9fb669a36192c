// Visits: how many came and when, how they moved, and each visit's tracks.

import { link, remember } from "../lib/address.js";
import { call, can, get, latestOnly } from "../lib/api.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { clock, counted, date, number, timezone } from "../lib/format.js";
import { whenChanged } from "../lib/live.js";
import { pager, trackCard } from "../parts/cards.js";
import { button, heading } from "../parts/controls.js";
import { downloadButton, reportButton } from "../parts/downloads.js";
import { readCameras, times, windowFields } from "../parts/filters.js";
import { empty, failure, loading } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";

const PAGE = 24;
const LATEST_FIRST = { sort: "time", order: "newest" };
const MOST_CARDS = 30;
const MOST_MOVES = 50;
const MOST_LABELS = 6;
const HOUR_MS = 3_600_000;
const MOST_HOURS = 72;

export async function visits(params, signal) {
  const cameras = await readCameras(signal);
  if (!cameras.length) {
    const advice = "Resight links tracks into visits as your cameras enrol them.";
    return empty("visits", "No visits yet", advice);
  }
  const chosen = {
    camera: params.getAll("camera"),
    since: params.get("since") ?? (params.has("all") ? "" : await latestDay(signal)),
    until: params.get("until") ?? "",
  };
  const [summary, figures, list] = [h("span", "\u00a0"), h("div.status"), h("div")];
  const [nextSignal, unfolded] = [latestOnly(signal), new Set()];
  const filters = () => ({ ...chosen, ...times(chosen) });

  function show() {
    const request = nextSignal();
    remember("visits", { ...chosen, all: chosen.since ? null : 1 });
    const read = (paging) => get("visits", { ...filters(), ...LATEST_FIRST, ...paging }, request);
    const nothing = () => empty("visits", "No visits here", "Try other cameras or times.");
    const draw = (one) => visit(one, unfolded);
    const pages = pager(
      h("div.visits"),
      { name: "visits", size: PAGE, read, draw, nothing },
      request,
    );

    /** Resolve to whether tracks are still being linked, which will change the visits again. */
    async function count() {
      const flows = await get("flows", { ...filters(), timezone }, request);
      const { visits: total, tracks } = flows;
      fill(
        summary,
        `About ${counted(total.likely, "visit")}`,
        range(total),
        ` in ${counted(tracks, "track")}`,
      );
      patch(
        figures,
        tracks > 0 && [h("div.halves", byHour(flows.hours), moves(flows.moves)), caveat(flows)],
      );
      return flows.linking;
    }

    async function update() {
      const linking = await count();
      await pages.update();
      return linking;
    }

    whenChanged(update, request, { wantsNew: pages.atTop, due: true });
    fill(list, pages.nodes);
    fill(summary, "\u00a0");
    fill(figures, loading());
    count().catch(
      (error) => request.aborted || fill(figures, h("div.panel", failure(error, show))),
    );
  }

  const csv = () => call("GET", "flows/export", { params: { ...filters(), timezone } });
  const fields = windowFields(cameras, chosen, show);
  show();
  return [
    heading("Visits", summary, downloadButton("CSV", "flows.csv", csv)),
    h("div.panel.filters", fields),
    figures,
    list,
  ];
}

/** When the day of the latest sighting began. A camera whose clock is ahead has no say. */
async function latestDay(signal) {
  const asked = { ...LATEST_FIRST, until: new Date().toISOString(), limit: 1 };
  const [latest] = (await get("visits", asked, signal)).visits;
  if (!latest) return "";
  return new Date(new Date(latest.tracks.at(-1).first_seen).setHours(0, 0, 0, 0)).toISOString();
}

function range({ low, high }) {
  return low < high && ` (${number(low)} to ${number(high)})`;
}

function caveat({ untimed, linking }) {
  return h(
    "p.muted",
    "A visit is a proposal: tracks that look like one person, until six hours pass without one. Ranges show the doubtful links",
    can("admin") && [", which ", h("a", { href: link("review") }, "Review"), " asks about"],
    ". ",
    linking && "Some tracks are still being linked, so these counts may be too high. ",
    untimed > 0 && `Of the tracks, ${number(untimed)} may have only their time of enrolment.`,
  );
}

/** A long span is shown by the day. A visit can be in several hours, so they cannot be summed. */
function byHour(hours) {
  const [first, last] = [hours[0], hours.at(-1)].map(({ hour }) => Date.parse(hour));
  const daily = last - first > MOST_HOURS * HOUR_MS;
  const start = (time) => (daily ? new Date(time).setHours(0, 0, 0, 0) : time);
  const groups = Map.groupBy(hours, ({ hour }) => start(Date.parse(hour)));
  for (let time = first; !daily && time < last; time += HOUR_MS)
    groups.set(time, groups.get(time) ?? []);
  const columns = [...groups]
    .sort(([a], [b]) => a - b)
    .map(([time, own]) => {
      const peak = (name) => Math.max(0, ...own.map((one) => one[name]));
      return { time, likely: peak("likely"), low: peak("low"), high: peak("high") };
    });
  const most = Math.max(...columns.map(({ high }) => high));
  const every = Math.ceil(Math.min(columns.length, 24) / MOST_LABELS);
  const share = (count) => `${(100 * count) / most}%`;

  function column({ time, likely, low, high }, position) {
    const newDay = position < every || date(time) !== date(columns[position - every].time);
    const when = daily ? date(time) : `${date(time)}, ${clock(time)}`;
    const title = `${when}: ${counted(likely, "visit")}${range({ low, high }) || ""}`;
    return h(
      "div",
      { title, role: "img", ariaLabel: title },
      h("span.column", { style: { height: share(likely) } }),
      low < high && h("span.range", { style: { bottom: share(low), height: share(high - low) } }),
      high > 0 && h("b", { style: { bottom: share(high) } }, number(likely)),
      position % every === 0 &&
        h("small", !daily && h("span", clock(time)), newDay && h("span", date(time))),
    );
  }

  const title = daily ? "Visits seen in each day's busiest hour" : "Visits seen in each hour";
  return h("section.panel", h("header", h("h2", title)), h("div.chart", columns.map(column)));
}

function moves(all) {
  const shown = all.slice(0, MOST_MOVES);
  const most = Math.max(...shown.map(({ high }) => high));
  const share = (count) => `${(100 * count) / most}%`;
  const row = ({ from, to, likely, low, high }) => [
    h("span", named(from), " → ", named(to)),
    h(
      "span.meter",
      h("span", { style: { width: share(likely) } }),
      h("span.range", { style: { left: share(low), width: share(high - low) } }),
    ),
    h("span", number(likely), h("small", range({ low, high }))),
  ];
  const rest = all.length > MOST_MOVES && h("small", `The CSV has all ${number(all.length)}`);
  return h(
    "section.panel",
    h("header", h("h2", "Moves between cameras"), rest),
    all.length
      ? h("div.bars.moves", shown.map(row))
      : h("p.muted", "No visit went straight from one of these cameras to another."),
  );
}

/** `unfolded` has the ids of the visits whose every track has been asked for. */
function visit({ id, tracks }, unfolded) {
  const [{ cover, first_seen }] = tracks;
  const card = (track) => trackCard(track, () => openSighting(track.cover), true);
  const shown = unfolded.has(id) ? tracks : tracks.slice(0, MOST_CARDS);
  const cards = h("div.passes", shown.map(card));
  const showAll = ({ currentTarget }) => {
    unfolded.add(id);
    fill(cards, [...cards.children], tracks.slice(MOST_CARDS).map(card));
    cards.children[MOST_CARDS].focus();
    currentTarget.remove();
  };
  return h(
    "section.panel.visit",
    h(
      "header",
      h(
        "div",
        h("h2", `Visit ${id}`),
        h("small", `${counted(tracks.length, "track")} from ${clock(first_seen)}`),
      ),
      h(
        "div.actions",
        button("Follow", link("search", { sighting: cover }), { kind: "quiet" }),
        reportButton(() => ({ visit: id })),
      ),
    ),
    cards,
    tracks.length > shown.length &&
      button(`Show all ${counted(tracks.length, "track")}`, showAll, { kind: "quiet" }),
  );
}
