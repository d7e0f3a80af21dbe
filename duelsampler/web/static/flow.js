// From one duel to the next: sends what the judge said, then fetches and loads what comes after.
import { byId, sleep, write } from "./dom.js";
import { Draft } from "./draft.js";
import { draw, mount, optionName } from "./draw.js";
import { isInWindow } from "./layout.js";
import { load, Player } from "./media.js";
import { judge, named, noteFinished } from "./name.js";
import { Outbox } from "./outbox.js";
import { post, Refusal, send } from "./server.js";
import { GLANCE_MILLISECONDS, Sight } from "./sight.js";
import { hasSound, isOnShow, isSlider, obstacle, state } from "./state.js";

const DOUBLE_CLICK_MILLISECONDS = 350;
const NOTICE_MILLISECONDS = 5000;

export const clipAt = (position) => byId("options").children[position]?.querySelector("audio, video");
export const outbox = new Outbox(update, () => state.undo);
export const player = new Player(byId("seek"), (clip) => {
  const position = state.draft.positions.find((other) => clipAt(other) === clip);
  if (position !== undefined && !state.played.has(position)) update({ played: state.played.add(position) });
});
let loading = new AbortController();

let noticeHolds = () => true;

function inSight() {
  const contents = [...byId("options").querySelectorAll(".content")];
  return state.view ? state.draft.positions.filter((position) => isOnShow(position) && (hasSound() || isInWindow(contents[position]))) : [];
}

// What is in sight is known only once it is drawn, and then changes what the page allows.
export function update(changes = {}) {
  if ("notice" in changes) noticeHolds = () => true;
  Object.assign(state, changes);
  draw();
  state.sight.look(inSight(), update);
  if (!noticeHolds()) state.notice = "";
  if (state.view && !obstacle()) state.since ??= performance.now();
  draw();
}

for (const event of ["scroll", "resize"]) addEventListener(event, () => update());

// A notice lies over the options, so it goes away after a while, or as soon as it no longer `holds`.
export function remark(notice, holds = () => true) {
  update({ notice });
  noticeHolds = () => state.notice !== notice || holds();
  clearTimeout(remark.timer);
  remark.timer = setTimeout(() => state.notice === notice && update({ notice: "" }), NOTICE_MILLISECONDS);
}

export const onDelay = (delay) => delay !== state.delay && update({ delay });

export const secondsTaken = () => (state.timed && state.since ? Math.max(Math.round(performance.now() - state.since), 1) / 1000 : null);
document.addEventListener("visibilitychange", () => (state.timed = false));

async function loadAll(view, signal) {
  const options = view.options.map((option, position) => load(option, optionName(view, position), signal));
  return Promise.all([view.reference && load(view.reference, "Reference", signal), ...options]);
}

// All options appear at once, so that loading gives nothing away.
function show(view, [reference, ...nodes], handlers) {
  const { undo, answers, sitting } = view;
  const draft = new Draft(view.duel, nodes.length);
  const practiceIsOver = state.sitting?.practice && !sitting?.practice;
  Object.assign(state, { view, draft, undo, answers, sitting, sight: new Sight(), played: new Set(), marking: false });
  Object.assign(state, { since: null, timed: draft.isNew && !document.hidden });
  state.front = isSlider() ? Math.floor(nodes.length / 2) : 0;
  state.unshowable = [reference, ...nodes].some((node) => node?.matches(".unshowable"));
  if (state.unshowable) post("unplayable").catch(() => {});
  player.clear();
  const contents = nodes.map((node, position) => player.frame(node, optionName(view, position)));
  mount(contents, reference && player.frame(reference, "Reference"), handlers);
  if (practiceIsOver) remark("The practice is over. From here on, your answers count.");
  update();
}

async function showProgress() {
  if (byId("settled").hidden) return;
  const progress = await post("progress", { judge: judge() }).then((response) => response.json()).catch(() => null);
  if (!progress) return;
  byId("closeness").value = progress.closeness;
  write(byId("enough"), progress.closeness === 1 ? "More answers would change little." : "");
}

function showWait(signal, why) {
  const started = Date.now();
  const ticker = setInterval(() => {
    byId("waiting").hidden = false;
    write(byId("elapsed"), `${why()} (${Math.round((Date.now() - started) / 1000)} s)`);
  }, 500);
  signal.onabort = () => {
    clearInterval(ticker);
    byId("waiting").hidden = true;
  };
}

// Drops whatever was being loaded, and takes no verdict until a duel is on show again.
export function halt(phase, changes) {
  loading.abort();
  player.pause();
  update({ phase, ...changes });
}

export function thank(reward) {
  noteFinished();
  halt("done", { view: null, reward, notice: "" });
  if (reward.url && !reward.code) location.assign(reward.url);
}

export async function advance(handlers, retry = false) {
  halt("loading");
  const own = (loading = new AbortController());
  const [{ signal }, doubleClickIsOver] = [own, sleep(DOUBLE_CLICK_MILLISECONDS)];
  let view = null;
  showWait(signal, () => (view?.waiting ? `${view.waiting} Waiting for more` : "Preparing the next comparison"));
  await Promise.all([outbox.emptied, named]);
  while (!signal.aborted) {
    try {
      view = await send("duel", { judge: judge(), retry }, onDelay, signal);
      if (view.done) return thank(view.done);
      if (view.finished) return; // The status says so too, and ends the page.
      if (view.stopped) return halt("stopped", { view: null, undo: view.undo, answers: view.answers });
      if (view.waiting) {
        update({ undo: view.undo, answers: view.answers, sitting: view.sitting });
        await sleep(1000);
        continue;
      }
      const nodes = await loadAll(view, signal);
      signal.throwIfAborted();
      show(view, nodes, handlers);
      await Promise.all([sleep(GLANCE_MILLISECONDS), doubleClickIsOver]);
      signal.throwIfAborted();
      own.abort();
      update({ phase: "ready" });
      return showProgress();
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal) return halt("stopped", { view: null, notice: error.message });
      console.warn(error); // A file did not arrive.
      await sleep(1000);
    }
  }
}
