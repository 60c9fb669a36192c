// What an operator has said in one search. The tab keeps it, so that it outlasts Back and Reload.
//
// `anchor` is a sighting whose person is all that has been confirmed. Each mark has its `answer` on
// the server, except for a rejection that comes before there is an anchor for it to rest on.

import { get, unlessGone } from "../lib/api.js";
import { sendAnswer, takeBack } from "./answers.js";

const LEAST_OVERLAP = 0.5;

export class Marks {
  #key;
  #probe;

  /** Pass the search's settings. Its `follow` counts only where the tab knows no better. */
  constructor({ sighting, pictures, follow }) {
    this.#probe = sighting;
    this.#key = `resight-marks-${sighting ?? pictures}`;
    const kept = JSON.parse(sessionStorage.getItem(this.#key));
    Object.assign(
      this,
      { all: [], boxes: {}, anchor: pictures ? follow : null, person: null },
      kept,
    );
    if (sighting) this.anchor ??= follow;
  }

  get begun() {
    return Boolean(this.anchor) || this.all.length > 0;
  }

  /** The rejections that the server does not know of. */
  get waiting() {
    return this.all.filter(({ answer }) => !answer);
  }

  /** Resolve to the anchor, if any. Another sighting of the person stands in for a deleted one. */
  async findAnchor(signal) {
    if (!this.anchor) return null;
    let found = await get(`sightings/${this.anchor}`, {}, signal).catch(unlessGone);
    if (!found && this.person)
      [found] = (await get("sightings", { person: this.person, limit: 1 }, signal)).sightings;
    if (!found?.person && found?.id !== this.#probe) found = null; // It is confirmed no longer.
    if (found) [this.anchor, this.person] = [found.id, found.person];
    else this.#unanchor();
    this.#save();
    return found;
  }

  /** Pass over the latest marks while their answers are no longer among those that stand. */
  keepTo(standing) {
    const gone = (answer) => answer && !standing.some(({ id }) => id === answer.id);
    while (gone(this.all.at(-1)?.answer)) this.all.pop();
  }

  /** Whether pictures show what the marks were made for: the same files, boxed much the same. */
  areAbout(pictures) {
    return pictures.every(({ sum, box }) => sum in this.boxes && overlap(box, this.boxes[sum]));
  }

  /** Mark a candidate. The probe is an enrolled `sighting`, or `pictures`. */
  async add({ id, track_id, person }, same, { sighting, pictures = [] }) {
    const mark = { id, track_id, person, same, first: !this.anchor };
    const a = this.anchor ?? sighting?.id;
    if (a || same) {
      mark.answer = await sendAnswer(a ? { a, b: id, same } : { a: id, same });
      if (!mark.answer) return;
      this.anchor = a ?? id;
    }
    if (!this.all.length)
      this.boxes = Object.fromEntries(pictures.map(({ sum, box }) => [sum, box]));
    this.all.push(mark);
    this.#save();
    for (const one of this.anchor ? this.waiting : []) {
      one.answer = await sendAnswer({ a: this.anchor, b: one.id, same: false }).catch(unlessGone);
      this.#save();
    }
  }

  /** Reject one of the confirmed tracks. `other` is one that stays, if any does. */
  async part({ id: track_id, cover: id }, other) {
    const mark = { id, track_id, same: false };
    if (other) {
      mark.anchor = this.anchor;
      mark.answer = await sendAnswer({ a: other.cover, b: id, same: false, part: true });
      if (this.anchor !== this.#probe) this.anchor = other.cover;
    } else await this.#withdrawAll();
    this.all.push(mark);
    this.#save();
  }

  async undo() {
    const { answer, first, anchor } = this.all.at(-1);
    if (answer) await takeBack(answer);
    this.all.pop();
    this.anchor = anchor ?? this.anchor;
    if (first && answer) await this.#withdrawAll();
    this.#save();
  }

  async #withdrawAll() {
    for (const { answer } of this.all.toReversed()) {
      if (answer) await takeBack(answer).catch(unlessGone);
    }
    this.#unanchor();
  }

  /** The rejections wait for the next track to be confirmed. */
  #unanchor() {
    this.anchor = this.person = null;
    this.all = this.all
      .filter(({ same }) => !same)
      .map(({ id, track_id, person }) => ({ id, track_id, person, same: false }));
  }

  #save() {
    sessionStorage.setItem(this.#key, JSON.stringify(this));
  }
}

/** Whether most of the smaller box lies in the other. No box stands for the whole picture. */
function overlap(a, b) {
  if (!a || !b) return true;
  const area = ([x1, y1, x2, y2]) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);
  const shared = a.map((value, side) => (side < 2 ? Math.max : Math.min)(value, b[side]));
  return area(shared) >= LEAST_OVERLAP * Math.min(area(a), area(b));
}
