// What each button and key does.
import { byId, confirmFinish, onPress } from "./dom.js";
import { advance, allStored, halt, judge, player, store, update } from "./flow.js";
import { send, watch } from "./server.js";
import * as rules from "./state.js";
import { recall, remember } from "./tab.js";

const { state } = rules;
const next = (retry) => advance({ choose, mark }, retry);
const clipAt = (position) => byId("options").children[position]?.querySelector("audio, video");
const explain = () => rules.isReady() && update({ notice: rules.obstacle() });

function storeVerdict(verdict) {
  const body = { judge: judge(), duel: state.view.duel, verdict, broken: state.draft.broken };
  state.draft.discard();
  Object.assign(state, { undo: body.duel, notice: "" });
  store("answer", () => body);
}

function answer(verdict) {
  storeVerdict(verdict);
  next();
}

function edit(change) {
  change(state.draft);
  update({ notice: "" });
}

function choose(position) {
  if (!rules.mayChoose(position)) explain();
  else if (rules.isRanking()) edit((draft) => draft.togglePlace(position));
  else answer(position);
}

function mark(position) {
  if (!rules.mayMark(position)) return explain();
  edit((draft) => draft.toggleBroken(position));
  if (!state.draft.sound.length) answer(null);
}

function tie() {
  if (!rules.mayTie()) explain();
  else if (rules.isRanking()) edit((draft) => draft.tieLastTwo());
  else answer("tie");
}

function done() {
  if (rules.mayRank()) answer(state.draft.ranking);
  else if (rules.isReady()) update({ notice: rules.obstacle() || "Give each option a place first." });
}

function skip() {
  if (rules.isReady()) answer("skip");
}

function undo() {
  if (!rules.mayUndo()) return;
  if (rules.isReady() && state.draft.steps.length) return edit((draft) => draft.undo());
  state.notice = "";
  store("undo", () => ({ judge: judge(), duel: state.undo }));
  next(true);
}

function bringToFront(position, play = player.playing) {
  if (!(position >= 0 && position < state.view.options.length)) return;
  const focused = [...byId("options").children[state.front].querySelectorAll("button")].indexOf(document.activeElement);
  state.seen.add(position);
  if (play && clipAt(position)) player.play(clipAt(position));
  update({ front: position, notice: "" });
  if (rules.isStacked()) byId("options").children[position].querySelectorAll("button")[focused]?.focus();
}

function flip(step = 1) {
  if (!state.view) return;
  const count = state.view.options.length;
  if (rules.isSlider()) return player.playing ? player.pause() : bringToFront(state.front, true);
  if (rules.hasSound()) {
    const playing = state.draft.positions.findIndex((position) => clipAt(position) === player.current);
    return bringToFront((playing + 1) % count, true);
  }
  const position = state.flipped ? (state.front + step + count) % count : 0;
  state.flipped = remember("flipped", true);
  bringToFront(position, true);
}

function unflip() {
  if (!state.view || rules.isSlider()) return;
  update({ flipped: remember("flipped", false), seen: new Set(state.draft.positions), notice: "" });
}

// While the options are stacked, an arrow or a hidden option's number only changes which is on show.
function arrow(step) {
  if (rules.isSlider()) bringToFront(state.front + step);
  else if (rules.isStacked()) flip(step);
  else if (state.view?.options.length === 2 && !rules.isRanking()) choose(step < 0 ? 0 : 1);
}

function number(position, shifted) {
  if (!state.view) return;
  const shown = rules.isOnShow(position);
  if (rules.isStacked() && (!shown || (!shifted && !rules.isRanking()))) bringToFront(position);
  else if (shown) (shifted ? mark : choose)(position);
}

function enter() {
  if (rules.isRanking()) done();
  else if (rules.isStacked()) choose(state.front);
}

// Broken marks are answers too, so they are stored before the page is left.
async function stop(phase) {
  if (rules.isReady() && state.draft.broken.length) storeVerdict("skip");
  halt("loading");
  await allStored();
  halt(phase);
}

async function finish() {
  player.pause();
  if (!(await confirmFinish())) return;
  await stop("loading");
  await send("close", {}, (delay) => update({ delay }));
  location.replace(byId("results").href);
}

function hear(status) {
  if (!status) return;
  const troubles = status.troubles?.count ?? 0;
  if (troubles > (recall("troubles") ?? 0) && state.phase !== "stopped") {
    state.notice = "Something went wrong while preparing or saving a comparison. Results says what.";
  }
  remember("troubles", troubles);
  update({ status });
  if (!status.finished) return;
  stop("finished").then(() => status.owner && location.replace(byId("results").href));
}

function showName() {
  const address = new URL(location);
  if (judge()) address.searchParams.set("judge", judge());
  else address.searchParams.delete("judge");
  history.replaceState(null, "", address);
  byId("results").href = `results${address.search}`;
}

const BUTTONS = { tie, skip, undo, done, finish, leave: () => stop("left"), resume: () => next(true) };
for (const [id, action] of Object.entries(BUTTONS)) onPress(byId(id), action);
byId("flip").addEventListener("click", () => flip());
byId("unflip").addEventListener("click", unflip);
byId("slider").addEventListener("input", (event) => bringToFront(Number(event.target.value)));
byId("judge").addEventListener("change", showName);

// The pointer leaves the focus on nothing, so that a later Space or arrow can't repeat its work unseen.
addEventListener("mousedown", (event) => {
  if (!event.target.closest?.("button, video")) return;
  event.preventDefault();
  if (!event.target.closest("dialog")) document.activeElement.blur();
  window.focus(); // In a notebook, the keys would otherwise stay with the notebook.
});
byId("seek").addEventListener("pointerup", (event) => setTimeout(() => event.target.blur()));

const KEYS = { arrowleft: () => arrow(-1), arrowright: () => arrow(1), t: tie, s: skip, u: undo, f: () => flip(), escape: unflip };

function actionFor(event) {
  const name = event.key.toLowerCase();
  const digit = /^(?:Digit|Numpad)([1-8])$/.exec(event.code);
  if (event.target === byId("judge")) return name === "enter" || name === "escape" ? () => event.target.blur() : null;
  if (event.target === byId("seek") && name.startsWith("arrow")) return null;
  if (name === "enter") return event.target.matches?.("button, a") ? null : enter;
  return KEYS[name] ?? (digit && (() => number(digit[1] - 1, event.shiftKey)));
}

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !event.key) return;
  if (document.querySelector("dialog") || state.phase === "left" || state.phase === "finished") return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || (rules.isSlider() && event.key.startsWith("Arrow"))) action();
});

addEventListener("pageshow", (event) => event.persisted && next());
byId("judge").value = new URL(location).searchParams.get("judge")?.trim() ?? "";
showName();
watch(hear);
next();
