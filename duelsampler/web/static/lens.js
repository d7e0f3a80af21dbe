// Enlarges all the pictures or videos alike, and keeps them on the same spot. Panning is the browser's own scrolling.
import { byId, sizeOf } from "./dom.js";
import { recall, remember } from "./tab.js";

const LEVELS = [1, 2, 4, 8, 16, 32]; // pixels of the screen for each of the picture's
const MOST_LEVELS = 4;
const DRAG_PIXELS = 4;
const PAN_PIXELS = 40;

// The level and the spot outlast a duel, since the next one is most often of the same scene.
export class Lens {
  level = recall("zoom") ?? 0; // 0 fits the whole picture in.
  #spot = [0.5, 0.5];
  #panes = [];
  #placed = new WeakMap(); // Where each pane was put, to tell that from the judge's own scrolling.
  #resizes = new ResizeObserver(() => this.#apply());

  constructor(onChange) {
    this.onChange = onChange;
  }

  get isUseful() {
    return this.#panes.length > 0;
  }

  get isZoomed() {
    return this.isUseful && this.level > 0;
  }

  attach(panes) {
    this.#resizes.disconnect();
    this.#panes = panes;
    for (const pane of panes) {
      this.#resizes.observe(pane);
      pane.onscroll = () => this.#follow(pane);
      pane.onpointerdown = (event) => this.#grab(pane, event);
      pane.onwheel = (event) => event.ctrlKey && (event.preventDefault(), this.#wheel(event));
    }
    this.#apply();
  }

  // By one level, in or out. With `round`, the closest is followed by the whole picture.
  step(by, round = false) {
    if (!this.isUseful) return;
    const levels = this.#levels();
    const next = by > 0 ? levels.find((level) => level > this.level) : levels.findLast((level) => level < this.level);
    this.#set(next ?? (by > 0 && !round ? this.level : 0));
  }

  // By a step to the left or right.
  pan(step) {
    this.#panes[0].scrollBy(step * PAN_PIXELS, 0);
  }

  // That of the largest, in the page's pixels. A smaller one is stretched to match, as it is when they fit.
  #fullSize() {
    return [0, 1].map((axis) => Math.max(...this.#panes.map((pane) => sizeOf(pane.firstChild)[axis])) / devicePixelRatio);
  }

  #levels() {
    const [[width, height], [pane]] = [this.#fullSize(), this.#panes];
    const fitted = Math.min(pane.clientWidth / width, pane.clientHeight / height);
    return LEVELS.filter((level) => level > fitted).slice(0, MOST_LEVELS);
  }

  #set(level) {
    this.level = remember("zoom", level);
    this.#apply();
    this.onChange();
  }

  #apply() {
    byId("board").classList.toggle("zoomed", this.isZoomed);
    const [width, height] = this.#fullSize().map((length) => (this.level ? `${length * this.level}px` : ""));
    for (const pane of this.#panes) {
      Object.assign(pane.firstChild.style, { width, height });
      if (this.level) pane.tabIndex = 0;
      else pane.removeAttribute("tabindex");
      this.#place(pane);
    }
  }

  #place(pane) {
    pane.scrollTo(this.#spot[0] * pane.scrollWidth - pane.clientWidth / 2, this.#spot[1] * pane.scrollHeight - pane.clientHeight / 2);
    this.#placed.set(pane, `${pane.scrollLeft} ${pane.scrollTop}`);
  }

  #follow(pane) {
    if (!this.level || this.#placed.get(pane) === `${pane.scrollLeft} ${pane.scrollTop}`) return;
    this.#placed.delete(pane);
    this.#spot = [(pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth, (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight];
    for (const other of this.#panes) if (other !== pane) this.#place(other);
  }

  // Takes the part of the picture under the pointer for the spot.
  #aim({ target, clientX, clientY }) {
    const [box, [width, height]] = [target.getBoundingClientRect(), sizeOf(target)];
    const scale = Math.min(box.width / width, box.height / height);
    if (scale) this.#spot = [0.5 + (clientX - box.x - box.width / 2) / scale / width, 0.5 + (clientY - box.y - box.height / 2) / scale / height];
  }

  // A pinch on a touchpad is a stream of these.
  #wheel(event) {
    if (event.timeStamp - this.wheeled < 250) return;
    this.wheeled = event.timeStamp;
    if (!this.level) this.#aim(event);
    this.step(-Math.sign(event.deltaY));
  }

  // A drag pans. A click or a tap on a picture goes in to that spot, or back out. On a video it plays.
  #grab(pane, down) {
    if (down.button || !down.target.matches("img")) return;
    const [left, top] = [pane.scrollLeft, pane.scrollTop];
    let dragged = false;
    pane.setPointerCapture(down.pointerId);
    pane.onpointermove = ({ clientX, clientY }) => {
      dragged ||= Math.hypot(clientX - down.clientX, clientY - down.clientY) > DRAG_PIXELS;
      if (dragged) pane.scrollTo(left - clientX + down.clientX, top - clientY + down.clientY);
    };
    pane.onpointerup = pane.onpointercancel = ({ type }) => {
      pane.onpointermove = pane.onpointerup = null;
      if (dragged || type === "pointercancel") return;
      if (this.level) return this.#set(0);
      this.#aim(down);
      this.step(1);
    };
  }
}
