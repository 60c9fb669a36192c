// Find out who is asking, and show the page that the address names.

import { claim, current, link } from "./lib/address.js";
import { caller, can, identify, signOut } from "./lib/api.js";
import { forgetCrops } from "./lib/crops.js";
import { fill, h, named } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { keepUp } from "./lib/live.js";
import { alerts } from "./pages/alerts.js";
import { gallery } from "./pages/gallery.js";
import { person } from "./pages/person.js";
import { persons } from "./pages/persons.js";
import { review } from "./pages/review.js";
import { search } from "./pages/search.js";
import { signIn } from "./pages/sign-in.js";
import { status } from "./pages/status.js";
import { visits } from "./pages/visits.js";
import { button } from "./parts/controls.js";
import { closeDialogs } from "./parts/dialogs.js";
import { empty, failure, loading } from "./parts/notices.js";
import { askToUpload } from "./parts/upload.js";

/** A key gets a tab for each page that its `scope` allows, `unless` a wider one makes it needless. */
const PAGES = {
  search: { title: "Search", make: search, scope: "search" },
  gallery: { title: "Gallery", make: gallery, scope: "search" },
  visits: { title: "Visits", make: visits, scope: "search" },
  persons: { title: "Persons", make: persons, scope: "search" },
  person: { title: "Person", make: person, scope: "search", under: "persons" },
  alerts: { title: "Alerts", make: alerts, scope: "search" },
  review: { title: "Review", make: review, scope: "admin" },
  upload: { title: "Upload", make: upload, scope: "enrol", unless: "search" },
  status: { title: "Status", make: status },
};

const [main, nav, account] = ["main", "nav", ".account"].map((one) => document.querySelector(one));
/** The tab leads back to the last search, so that a look at the gallery does not lose it. */
let lastSearch;
let visit = new AbortController();

/** End the present page's requests and listeners, and give the signal that will end the next's. */
function leave() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  forgetCrops();
  return visit.signal;
}

async function show() {
  const signal = leave();
  fill(main, loading());
  try {
    await identify(signal);
    await keepUp(signal);
    claim(caller.name);
    const { page: asked, params } = current();
    const name = Object.hasOwn(PAGES, asked) ? asked : tabs()[0];
    const page = PAGES[name];
    document.title = `${page.title} · Resight`;
    showBar(page.under ?? name);
    const allowed = !page.scope || can(page.scope);
    const content = allowed ? await page.make(params, signal) : forbidden(page);
    if (!signal.aborted) fill(main, content);
  } catch (error) {
    if (signal.aborted) return;
    fill(main, error.status === 401 ? signIn(show) : failure(error, show));
    main.querySelector("[type=password]")?.focus();
  }
}

function tabs() {
  return Object.keys(PAGES).filter((name) => {
    const { scope, unless, under } = PAGES[name];
    return !under && (!scope || can(scope)) && !can(unless);
  });
}

function showBar(open) {
  const tab = (name) => {
    const href = (name === "search" && name !== open && lastSearch) || link(name);
    return h("a", { href, ariaCurrent: name === open && "page" }, icon(name), PAGES[name].title);
  };
  fill(nav, tabs().map(tab));
  fill(account, caller.name && [icon("key"), named(caller.name), button("Sign out", signOut)]);
}

function upload() {
  const begin = button("Upload", () => askToUpload(), { kind: "primary" });
  return empty("upload", "Add pictures", "This key can add to the gallery, but not see it.", begin);
}

function forbidden({ title, scope }) {
  const advice = `${title} needs a key with the scope “${scope}”. Sign out to use another key.`;
  return empty("key", "This key cannot do that", advice);
}

addEventListener("hashchange", ({ oldURL }) => {
  if (caller && oldURL.includes("#/search")) lastSearch = new URL(oldURL).hash;
  show();
});
// A held key would go on to press whatever takes the place of the button that it began on.
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
);
// Or else a picture that is dropped beside its target would replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
