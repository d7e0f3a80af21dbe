import { element, write, writeProse } from "./dom.js";
import { keyed } from "./server.js";

const MOMENT_SECONDS = 0.5;

class Unshowable extends Error {}

export async function fetchWhole(url, signal) {
  const response = await fetch(keyed(url), { signal });
  if (!response.ok) throw new TypeError(await response.text());
  return response.blob();
}

function loadText(text) {
  if (text === null) return element("div"); // There is no render, only outcomes.
  const blank = !text.trim();
  return writeProse(element("div", { className: blank ? "text remark" : "text", tabIndex: 0 }), blank ? "(The text is empty.)" : text);
}

async function loadPicture(url, label, signal) {
  const picture = element("img", { src: keyed(url), alt: label, draggable: false });
  try {
    await picture.decode();
  } catch {
    const file = await fetchWhole(url, signal); // This throws if the fault was the connection's.
    picture.src = keyed(url);
    await picture.decode().catch(() => Promise.reject(new Unshowable(file.type)));
  }
  return picture;
}

async function loadClip(kind, url, label, signal) {
  const file = await fetchWhole(url, signal);
  const clip = element(kind, { loop: true, preload: "auto", playsInline: true, ariaLabel: label });
  await new Promise((resolve) => Object.assign(clip, { onloadedmetadata: resolve, onerror: resolve, src: URL.createObjectURL(file) }));
  if (clip.error || clip.videoWidth === 0) throw new Unshowable(file.type);
  return clip;
}

// Resolves once the whole of it is in the browser. What the browser can't show becomes a remark that says so.
export async function load({ kind, text, url }, label, signal) {
  try {
    if (kind === "text") return loadText(text);
    return await (kind === "image" ? loadPicture(url, label, signal) : loadClip(kind, url, label, signal));
  } catch (error) {
    if (!(error instanceof Unshowable)) throw error;
    return element("div", { className: "text remark unshowable" }, `This browser can't show this file (${error.message}).`);
  }
}

function hasPlayedAMoment({ played, duration }) {
  const lengths = Array.from({ length: played.length }, (_, index) => played.end(index) - played.start(index));
  return lengths.reduce((sum, length) => sum + length, 0) >= Math.min(MOMENT_SECONDS, duration / 2);
}

// One clip plays at a time, and each takes over where the last one was. Native controls would swallow the keys.
export class Player {
  clips = [];
  current = null;

  // `onPlayed` hears of each clip that has played for a moment.
  constructor(seek, onPlayed) {
    Object.assign(this, { seek, onPlayed });
    seek?.addEventListener("input", () => {
      const clip = this.current ?? this.clips[0];
      this.current = clip;
      if (Number.isFinite(clip.duration)) clip.currentTime = (seek.value / 100) * clip.duration;
    });
  }

  get playing() {
    return Boolean(this.current && !this.current.paused);
  }

  // The box that shows a loaded element. A clip gets a button.
  frame(node, label) {
    const content = element("div", { className: "content" }, node.matches("img, video") ? element("div", { className: "pane" }, node) : node);
    if (!(node instanceof HTMLMediaElement)) return content;
    const button = element("button", { className: "play" });
    const draw = () => {
      write(button, node.paused ? "Play" : "Pause");
      button.ariaLabel = `${button.textContent} ${label}`;
      content.classList.toggle("playing", !node.paused);
    };
    button.onclick = () => (node.paused ? this.play(node) : node.pause());
    node.onclick = button.onclick;
    node.onplay = node.onpause = draw;
    node.ontimeupdate = () => {
      if (hasPlayedAMoment(node)) this.onPlayed?.(node);
      if (this.seek && node === this.current) this.seek.value = (100 * node.currentTime) / node.duration || 0;
    };
    draw();
    content.append(button);
    this.clips.push(node);
    return content;
  }

  play(clip) {
    if (this.current && this.current !== clip) {
      clip.currentTime = this.current.currentTime % (clip.duration || Infinity);
      this.current.pause();
    }
    this.current = clip;
    clip.play().catch(() => {}); // A quick second switch interrupts it.
  }

  pause() {
    this.current?.pause();
  }

  clear() {
    this.pause();
    for (const clip of this.clips) URL.revokeObjectURL(clip.src);
    [this.clips, this.current] = [[], null];
    if (this.seek) this.seek.value = 0;
  }
}
