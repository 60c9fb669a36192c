// Status's panels on what the site has taught itself, and on training a bundle for it.

import { call, can } from "../lib/api.js";
import { h, named } from "../lib/dom.js";
import { counted, duration, exact, listed, number } from "../lib/format.js";
import { facts, panel } from "./controls.js";
import { siteMap } from "./map.js";
import { complaint, taskButton } from "./notices.js";

const LISTED_WALKS = 50;

/** A button that makes one request, and then has the page read everything again. */
export function action(text, method, route, refresh, kind) {
  const send = () => call(method, route).finally(refresh);
  return can("admin") && taskButton(text, send, { kind });
}

export function walksPanel({ site, listed: { cameras } }) {
  if (!site || cameras.length < 2) return null;
  const walks = site.walks.toSorted((a, b) => b.pairs - a.pairs);
  const row = ({ from, to, seconds, pairs }) =>
    h(
      "li",
      named(from),
      " to ",
      named(to),
      `: ${duration(seconds)} `,
      h("small", counted(pairs, "match", "es")),
    );
  const none =
    "None yet. Walks are learned from people who pass two cameras, in sightings that were sent with their times.";
  return panel(
    "Walks between cameras",
    siteMap(
      cameras.map(({ name }) => name),
      walks,
    ),
    walks.length
      ? h("ul.walks", { tabIndex: 0 }, walks.slice(0, LISTED_WALKS).map(row))
      : h("p.muted.note", none),
  );
}

/** Each person counts under one quality of crop, so the counts add up. */
export function peopleMet({ people }) {
  const total = Object.values(people).reduce((sum, count) => sum + count, 0);
  return total ? `About ${number(total)}` : "None yet";
}

export function sitePanel({ site }, refresh) {
  if (!site) return null;
  const { people, refinement, learned_at: when, tracks } = site;
  const qualities = Object.entries(people).filter(([, count]) => count > 0);
  const shares = qualities.map(([name, count]) => `${number(count)} in ${name} crops`);
  const next = site.learning ? " Learning now." : site.outdated ? " It will soon learn again." : "";
  const pairs = counted(refinement.pairs, "pair");
  return panel(
    "What the site has taught itself",
    facts([
      [
        "Learned",
        (when ? `${exact(when)}, from ${counted(tracks, "track")}.` : "Nothing yet.") + next,
      ],
      ["People met", peopleMet(site) + (shares.length > 1 ? `: ${listed(shares)}` : "")],
      [
        "Comparing looks",
        refinement.adopted
          ? `Refined on ${pairs}, which did better on tracks that were held out`
          : `As the bundle does. No gain has been shown from ${pairs}`,
      ],
    ]),
    !site.learning && h("div.actions.note", action("Learn now", "POST", "site/learn", refresh)),
  );
}

export function trainingPanel({ training, progress: { active, pending } }, refresh) {
  if (!training) return null;
  const { state, progress, error, bundle, report, ended_at: ended } = training;
  const route = "bundle/training";
  const train = (text, kind) => action(text, "POST", route, refresh, kind);
  const whole = (...content) => panel("Train on confirmed people", content);
  const actions = (...buttons) => h("div.actions.note", buttons);
  if (state === "running") {
    return whole(
      h("progress", { value: progress, ariaLabel: "Training" }),
      h(
        "p.muted.note",
        "This takes some minutes. Searches go on, and nothing changes until you switch.",
      ),
      actions(action("Stop", "DELETE", route, refresh)),
    );
  }
  if (state !== "done") {
    const about =
      "A bundle that is trained on the people named here, or confirmed in Review, usually suits these cameras better. You see a comparison before anything changes.";
    return whole(
      h("p.muted", about),
      error && complaint(`the training failed on ${exact(ended)}: ${error}`),
      actions(train("Train"), error && action("Dismiss", "DELETE", route, refresh, "quiet")),
    );
  }
  const [conclusion, ...detail] = report.summary;
  const percent = ({ current, new: trained }) =>
    `${current.toFixed(0)}% before, ${trained.toFixed(0)}% with the new one`;
  const chosen = [active, pending].includes(bundle);
  return whole(
    h("p", h("strong", conclusion)),
    h("p.muted.note", detail.join(" ")),
    h(
      "div.note",
      facts([
        ["New bundle", [h("code", bundle), bundle === active && ", in use"]],
        ["Learned from", `${counted(report.crops, "crop")} of ${counted(report.people, "person")}`],
        ["Right person first", report.rank1 && percent(report.rank1)],
      ]),
    ),
    actions(
      !chosen && [
        action(
          "Switch to it",
          "POST",
          `${route}/switch`,
          refresh,
          report.conclusion === "better" ? "primary" : "plain",
        ),
        action("Discard", "DELETE", route, refresh),
      ],
      train("Train again", chosen ? "plain" : "quiet"),
    ),
  );
}
