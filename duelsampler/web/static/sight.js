export const GLANCE_MILLISECONDS = 200; // Nobody sees and judges this quickly.

// How long each option of one duel has been in sight.
export class Sight {
  #spent = new Map();
  #now = [];
  #since = 0;
  #timer = null;

  // Says which are in sight from now on. `onChange` is called when one of them has been so for long enough.
  look(positions, onChange) {
    for (const position of this.#now) this.#spent.set(position, this.#spent.get(position) + performance.now() - this.#since);
    for (const position of positions) this.#spent.set(position, this.#spent.get(position) ?? 0);
    [this.#now, this.#since] = [positions, performance.now()];
    clearTimeout(this.#timer);
    if (this.isGlancing) this.#timer = setTimeout(onChange, GLANCE_MILLISECONDS - Math.min(...positions.map((position) => this.#spent.get(position))));
  }

  hasSeen(position) {
    return this.#spent.get(position) >= GLANCE_MILLISECONDS;
  }

  // Neither seen nor about to be.
  misses(position) {
    return !this.hasSeen(position) && !this.#now.includes(position);
  }

  get isGlancing() {
    return this.#now.some((position) => !this.hasSeen(position));
  }

  get visited() {
    return this.#spent.size;
  }
}
