import { recall, remember } from "./tab.js";

const MOST_KEPT = 60;

// What a judge has said about a duel but not yet sent: broken marks and places. It survives a reload.
export class Draft {
  constructor(duel, count) {
    const kept = new Map(recall("drafts")).get(duel);
    this.duel = duel;
    this.positions = [...Array(count).keys()];
    this.isNew = !kept;
    this.#keep(kept ?? []);
  }

  get broken() {
    return this.steps.at(-1)?.broken ?? [];
  }

  // Groups of positions, the best first.
  get places() {
    return this.steps.at(-1)?.places ?? [];
  }

  get sound() {
    return this.positions.filter((position) => !this.broken.includes(position));
  }

  get unplaced() {
    return this.sound.filter((position) => !this.places.flat().includes(position));
  }

  // The last option needs no click.
  get ranking() {
    return this.unplaced.length > 1 ? null : [...this.places, this.unplaced].filter((group) => group.length);
  }

  placeOf(position) {
    const index = this.places.findIndex((group) => group.includes(position));
    return index < 0 ? null : { place: this.places.slice(0, index).flat().length + 1, tied: this.places[index].length > 1 };
  }

  #without(position) {
    return this.places.map((group) => group.filter((other) => other !== position)).filter((group) => group.length);
  }

  #keep(steps) {
    const others = (recall("drafts") ?? []).filter(([duel]) => duel !== this.duel);
    remember("drafts", [...others, [this.duel, steps]].slice(-MOST_KEPT));
    this.steps = steps;
  }

  #step(change) {
    this.#keep([...this.steps, { broken: this.broken, places: this.places, ...change }]);
  }

  toggleBroken(position) {
    const others = this.broken.filter((other) => other !== position);
    this.#step({ broken: others.length < this.broken.length ? others : [...others, position], places: this.#without(position) });
  }

  togglePlace(position) {
    this.#step({ places: this.placeOf(position) ? this.#without(position) : [...this.places, [position]] });
  }

  tieLastTwo() {
    this.#step({ places: [...this.places.slice(0, -2), this.places.slice(-2).flat()] });
  }

  undo() {
    this.#keep(this.steps.slice(0, -1));
  }

  // Undo takes back the verdict and leaves the marks. Where all were marked, the last mark was the verdict.
  sent() {
    const marks = this.sound.length ? this.broken : this.broken.slice(0, -1);
    this.#keep(marks.map((_, index) => ({ broken: marks.slice(0, index + 1), places: [] })));
  }
}
