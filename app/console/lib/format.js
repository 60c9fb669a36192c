// Numbers and times, in the browser's own language and time zone.

const DAY = new Intl.DateTimeFormat([], { dateStyle: "full" });
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const EXACT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });
const SECONDS = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const LIST = new Intl.ListFormat("en-GB");

export const timezone = DAY.resolvedOptions().timeZone;

export const day = (time) => DAY.format(new Date(time));
export const date = (time) => DATE.format(new Date(time));
export const clock = (time) => CLOCK.format(new Date(time));
export const seconds = (time) => SECONDS.format(new Date(time));
export const listed = (names) => LIST.format(names);
export const exact = (time) => EXACT.format(new Date(time));
export const period = (from, to) => EXACT.formatRange(new Date(from), new Date(to));
export const number = (value) => value.toLocaleString();

export function counted(count, noun, ending = "s") {
  return `${number(count)} ${noun}${count === 1 ? "" : ending}`;
}

export function duration(seconds) {
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

/** A probability, which is never rounded into a certainty. */
export function chance(probability) {
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}
