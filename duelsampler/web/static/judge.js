// What each button and key does.
import { byId } from "./dom.js";
import { lens } from "./draw.js";
import { confirmFinish } from "./finish.js";
import { advance, clipAt, halt, onDelay, outbox, player, remark, secondsTaken, thank, update } from "./flow.js";
import { meaning } from "./keys.js";
import { judge, takeNameFromLink, takeTypedName } from "./name.js";
import { send, watch } from "./server.js";
import * as rules from "./state.js";
import { recall, remember } from "./tab.js";

const { GRADES, LETTERS, state } = rules;
const grades = [...byId("scale").children];
const next = (retry) => advance({ choose, mark }, retry);
const cardAt = (position) => byId("options").children[position];

// A press that does nothing says why.
function explain(otherwise = "") {
  const obstacle = rules.isReady() && rules.obstacle();
  if (obstacle) remark(obstacle, () => state.view && rules.obstacle() === obstacle);
  else if (rules.isSettled()) remark(otherwise);
  else if (rules.isReady()) remark("That came too soon, and did not count: look at it for a moment first.");
  else if (state.phase === "loading") remark("That came too soon, and did not count: the next comparison was not ready.");
}

function storeVerdict(verdict, strength = null) {
  const { view, draft } = state;
  // A mark also says that the other options are sound, so it is stored only if those were seen and heard too.
  const broken = verdict === "skip" && !rules.mayJudge() ? [] : draft.broken;
  outbox.answer({ judge: judge(), duel: view.duel, verdict, strength, broken, seconds: verdict === "skip" ? null : secondsTaken() });
  draft.sent();
  Object.assign(state, { undo: view.duel, notice: "" });
}

function answer(verdict, strength) {
  storeVerdict(verdict, strength);
  next();
}

function edit(change) {
  change(state.draft);
  update({ notice: "" });
}

function choose(position) {
  if (!rules.mayChoose(position)) explain(`${LETTERS[position]} is marked as broken.`);
  else if (rules.isRanking()) edit((draft) => draft.togglePlace(position));
  else answer(position);
}

function grade(index) {
  if (rules.mayGrade(GRADES[index])) answer(GRADES[index].verdict, GRADES[index].strength);
  else explain("One is marked as broken, so only the other can be better.");
}

function mark(position) {
  if (!rules.mayMark(position)) return explain();
  edit((draft) => draft.toggleBroken(position));
  if (!state.draft.sound.length) answer(null);
}

function tie() {
  if (!rules.mayTie()) explain(rules.isRanking() ? "Give two options a place first." : "A tie needs two options that are not broken.");
  else if (rules.isRanking()) edit((draft) => draft.tieLastTwo());
  else answer("tie");
}

function done() {
  if (rules.mayRank()) answer(state.draft.ranking);
  else explain("Give each option a place first.");
}

function skip() {
  if (!rules.isReady()) return explain();
  const dropsMarks = state.draft.broken.length && !rules.mayJudge();
  answer("skip");
  if (dropsMarks) remark("Skipped. A mark is kept only once every option has been seen or played.");
}

function undo() {
  if (!rules.mayUndo()) return remark("There is nothing more to undo.");
  if (rules.isReady() && state.draft.steps.length) return edit((draft) => draft.undo());
  state.notice = "";
  outbox.undo(judge());
  next(true);
}

// A text opens where the last one was being read, even if a shorter one in between could not go so far.
const reading = { text: null, at: 0, wanted: 0 };

function keepReadingPlace(from, to) {
  if (!from || !to) return;
  if (from !== reading.text || from.scrollTop !== reading.at) reading.wanted = from.scrollTop;
  to.scrollTop = reading.wanted;
  Object.assign(reading, { text: to, at: to.scrollTop });
}

function bringToFront(position, play = player.playing) {
  if (!(position >= 0 && position < state.view.options.length)) return;
  const [before, after] = [cardAt(state.front), cardAt(position)];
  const focused = [...before.querySelectorAll("button, [tabindex]")].indexOf(document.activeElement);
  if (play && clipAt(position)) player.play(clipAt(position));
  update({ front: position, notice: "" });
  if (!rules.isStacked()) return;
  keepReadingPlace(before.querySelector(".text"), after.querySelector(".text"));
  after.querySelectorAll("button, [tabindex]")[focused]?.focus({ preventScroll: true });
}

// Left to itself, a browser scrolls what was last clicked, which may be hidden by now.
function aimScrollKeys() {
  if (!state.view || !(rules.isStacked() || lens.isZoomed) || document.activeElement.matches(".text, .pane, input")) return;
  cardAt(state.front).querySelector("[tabindex]")?.focus({ preventScroll: true });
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
  if (!state.flipped) state.front = 0;
  state.flipped = remember("flipped", true);
  bringToFront(position, true);
}

function unflip() {
  if (!state.view || rules.isSlider()) return;
  update({ flipped: remember("flipped", false), notice: "" });
}

// While the options are stacked, an arrow or a hidden option's number only changes which is on show. Zoomed in, it pans.
function arrow(step) {
  if (rules.isSlider()) bringToFront(state.front + step);
  else if (rules.isStacked()) flip(step);
  else if (lens.isZoomed) lens.pan(step);
  else if (rules.isGraded()) grades[(grades.includes(document.activeElement) ? grades.indexOf(document.activeElement) : 3) + step]?.focus();
  else if (state.view?.options.length === 2 && !rules.isRanking()) choose(step < 0 ? 0 : 1);
}

function number(position, marking) {
  if (!state.view) return;
  if (rules.isGraded() && !marking) return position < GRADES.length && grade(position);
  const shown = rules.isOnShow(position);
  if (rules.isStacked() && (!shown || (!marking && !rules.isRanking()))) bringToFront(position);
  else if (shown) (marking ? mark : choose)(position);
}

function enter() {
  if (rules.isRanking()) done();
  else if (rules.isStacked() && !rules.isGraded()) choose(state.front);
}

// Broken marks are answers too, so they are stored before the page is left.
async function stop(phase) {
  if (state.draft?.broken.length && rules.mayJudge()) storeVerdict("skip");
  halt("loading");
  await outbox.emptied;
  if (state.reward && phase !== "loading") thank(state.reward); // The last answer may have been on its way.
  else halt(phase);
}

async function finish() {
  player.pause();
  state.timed = false;
  if (!(await confirmFinish(onDelay))) return;
  await stop("loading");
  await send("close", {}, onDelay);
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

function rename() {
  takeTypedName(state.hasLength, onDelay, (notice) => update({ notice }));
  if (state.sitting && ["ready", "loading"].includes(state.phase)) next(); // Each name has a sitting of its own.
}

async function welcome() {
  const { instructions, begun, hasLength } = await send("welcome", { judge: judge() }, onDelay).catch(() => ({}));
  Object.assign(state, { instructions, hasLength: hasLength ?? true });
  if (instructions && !begun && !recall("instructed")) halt("instructions");
  else next();
}

function resume() {
  remember("instructed", true);
  next(true);
}

const zoom = () => lens.step(1, true);
const BUTTONS = { tie, skip, undo, done, finish, resume, zoom, leave: () => stop("left"), reread: () => halt("instructions") };
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = () => action();
grades.forEach((button, index) => (button.onclick = () => grade(index)));
byId("flip").addEventListener("click", () => flip());
byId("unflip").addEventListener("click", unflip);
byId("slider").addEventListener("input", (event) => bringToFront(Number(event.target.value)));
byId("judge").addEventListener("change", rename);

// The pointer leaves the focus on nothing, so that a later Space or arrow can't repeat its work unseen.
addEventListener("mousedown", (event) => {
  if (!event.target.closest?.("button, video")) return;
  event.preventDefault();
  if (state.phase === "loading" && event.target.closest(".pick")) explain(); // It may be gone before the click ends.
  if (!event.target.closest("dialog")) document.activeElement.blur();
  window.focus(); // In a notebook, the keys would otherwise stay with the notebook.
});
byId("seek").addEventListener("pointerup", (event) => setTimeout(() => event.target.blur()));

const KEYS = {
  arrowleft: () => arrow(-1), arrowright: () => arrow(1), t: tie, s: skip, u: undo, f: () => flip(), escape: unflip,
  x: () => update({ marking: true }), z: zoom, "+": () => lens.step(1), "=": () => lens.step(1), "-": () => lens.step(-1),
};
const SCROLL_KEYS = ["pageup", "pagedown", "arrowup", "arrowdown", "home", "end"];

function actionFor(event) {
  const { name, digit, shifted } = meaning(event);
  const { marking } = state;
  if (event.target === byId("judge")) return name === "enter" || name === "escape" ? () => event.target.blur() : null;
  if (marking && name !== "shift") update({ marking: false });
  if (digit) return () => number(digit - 1, shifted || marking);
  if (SCROLL_KEYS.includes(name) || (name === " " && !event.target.matches?.("button"))) return aimScrollKeys();
  if (name.startsWith("arrow") && event.target === byId("seek")) return null;
  if (name === "enter") return event.target.matches?.("button, a") ? null : enter;
  return KEYS[name];
}

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !event.key) return;
  if (document.querySelector("dialog") || byId("actions").hidden) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || (event.key.startsWith("Arrow") && (rules.isSlider() || (lens.isZoomed && !rules.isStacked())))) action();
});

addEventListener("pageshow", (event) => event.persisted && state.phase !== "done" && welcome());
takeNameFromLink();
watch(hear);
welcome();
