// Makes the judging page show the state. Nothing here changes the state.
import { byId, element, enable, write, writeProse } from "./dom.js";
import { arrange } from "./layout.js";
import { Lens } from "./lens.js";
import * as rules from "./state.js";

const { GRADES, LETTERS, state } = rules;
const ORDINALS = ["1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th"];
const PAUSES = {
  instructions: ["Before you begin", "", "Start"],
  done: ["Thank you", "That was the last one, and your answers are stored.", ""],
  stopped: ["Nothing more can be shown", "The options keep failing to render.", "Try again"],
  left: ["Thank you", "Your answers are stored. You can close this page.", "Go on judging"],
  finished: ["Finished. Thank you.", "The test has ended. You can close this page.", ""],
};
const options = byId("options");
const grades = [...byId("scale").children];
const key = () => element("kbd", { ariaHidden: true });

export const lens = new Lens(draw);
export const optionName = (view, position) => (view.answer === "slider" ? `Step ${position + 1} of ${view.options.length}` : `Option ${LETTERS[position]}`);

function outcomeTable(rows) {
  const row = ([name, value]) => element("tr", {}, element("th", { scope: "row", dir: "auto" }, name), element("td", {}, value));
  return element("table", { className: "outcomes" }, ...rows.map(row));
}

// Puts a new duel on the stage. `contents` are its options, loaded and framed.
export function mount(contents, reference, { choose, mark }) {
  const cards = contents.map((content, position) => {
    const name = optionName(state.view, position);
    const pick = element("button", { className: "pick primary" }, element("span"), " ", key());
    const broken = element("button", { className: "broken" }, element("span", { className: "spoken" }, `${name} is `), "Broken ", key());
    pick.onclick = () => choose(position);
    broken.onclick = () => mark(position);
    const letter = element("strong", { className: "letter", ariaHidden: true }, LETTERS[position]);
    const buttons = element("div", { className: "buttons" }, letter, pick, broken);
    const tables = state.view.outcomes ? [outcomeTable(state.view.outcomes[position])] : [];
    if (state.view.options[position].text === null && !state.view.options[position].url) {
      content.replaceChildren(element("div", { className: "text", tabIndex: 0 }, ...tables.splice(0)));
    }
    return element("section", { className: "card option", ariaLabel: name }, element("h2", {}, name), content, ...tables, buttons);
  });
  const focused = [...options.querySelectorAll("button")].indexOf(document.activeElement);
  options.replaceChildren(...cards);
  options.dataset.duel = state.view.duel;
  byId("reference").hidden = !reference;
  byId("reference").replaceChildren(...(reference ? [element("h2", {}, "Reference"), reference] : []));
  if (reference?.querySelector("img, video")) options.before(byId("reference"));
  else byId("board").before(byId("reference"));
  lens.attach([...byId("board").querySelectorAll(".pane")]);
  draw();
  scrollTo(0, 0);
  if (grades.includes(document.activeElement)) grades[3].focus({ preventScroll: true });
  options.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

function pickLabel(position) {
  if (rules.isSlider()) return "This one is best";
  if (!rules.isRanking()) return `${LETTERS[position]} is ${state.view.options.length === 2 ? "better" : "best"}`;
  const placed = state.draft.placeOf(position);
  if (placed) return `${LETTERS[position]}: ${placed.tied ? "joint " : ""}${ORDINALS[placed.place - 1]}`;
  return `Put ${LETTERS[position]} ${state.draft.places.length ? "next" : "first"}`;
}

function pickKey(position) {
  if (rules.isRanking()) return `${position + 1}`;
  if (rules.isStacked()) return "Enter";
  return state.view.options.length === 2 && !lens.isZoomed ? "←→"[position] : `${position + 1}`;
}

function drawCard(card, position) {
  const [pick, broken] = card.querySelectorAll(".buttons button");
  const failed = state.draft.broken.includes(position);
  card.classList.toggle("front", position === state.front);
  card.classList.toggle("failed", failed);
  write(pick.firstChild, pickLabel(position));
  write(pick.lastChild, pickKey(position));
  write(broken.lastChild, `X ${position + 1}`);
  pick.hidden = rules.isGraded();
  card.querySelector(".letter").hidden = !rules.isGraded();
  if (rules.isRanking()) pick.setAttribute("aria-pressed", Boolean(state.draft.placeOf(position)));
  broken.setAttribute("aria-pressed", failed);
  enable(pick, rules.mayChoose(position));
  enable(broken, rules.mayMark(position));
}

function hint() {
  if (!state.view) return "";
  if (state.marking) return "Now press the number of the option that is broken.";
  if (rules.isSlider()) return (state.sight.visited > 1 && rules.obstacle()) || "Slide to the best, then pick it.";
  if (rules.obstacle()) return rules.obstacle();
  const front = LETTERS[state.front];
  if (rules.isStacked() && !rules.isGraded()) return `You see ${front} alone, so only ${front} can be picked.`;
  if (lens.isZoomed) return "Drag, scroll or use the arrows to move them together.";
  return rules.isRanking() ? "Pick them in order, the best first." : "";
}

function count() {
  const { answers, sitting } = state;
  if (sitting?.practice) return `Practice ${sitting.practice[0]} of ${sitting.practice[1]}. It does not count.`;
  if (sitting?.left) return `${sitting.left} to go.`;
  return answers === null ? "" : `${answers} answer${answers === 1 ? "" : "s"} so far.`;
}

function drawDuel() {
  const { view } = state;
  [...options.children].forEach(drawCard);
  options.classList.toggle("stacked", rules.isStacked());
  byId("context").hidden = !view.context;
  writeProse(byId("context"), view.context ?? "");
  byId("sliding").hidden = !rules.isSlider();
  Object.assign(byId("slider"), { max: view.options.length - 1, value: state.front, ariaValueText: optionName(view, state.front) });
  byId("seeking").hidden = !byId("stage").querySelector("audio, video");
  byId("scale").hidden = !rules.isGraded();
  grades.forEach((button, index) => enable(button, rules.mayGrade(GRADES[index])));
}

// No view changes which buttons there are or how wide, so none moves under the pointer.
function drawActions() {
  byId("flip").hidden = rules.isSlider() && !rules.hasSound();
  byId("unflip").hidden = rules.isSlider() || rules.hasSound();
  byId("zoom").hidden = !lens.isUseful;
  write(byId("zoom").firstChild, lens.level ? `Zoom ${100 * lens.level}%` : "Zoom in");
  byId("tie").hidden = rules.isGraded();
  byId("done").hidden = !rules.isRanking();
  write(byId("flip").firstChild, !rules.hasSound() ? "Flip in place" : rules.isSlider() ? "Play or pause" : "Play the other");
  write(byId("tie").firstChild, rules.isRanking() ? "Tie last two" : rules.isSlider() ? "All alike" : "Tie");
  enable(byId("flip"), Boolean(state.view));
  enable(byId("unflip"), state.flipped);
  enable(byId("tie"), rules.mayTie());
  enable(byId("skip"), rules.isReady());
  enable(byId("undo"), rules.mayUndo());
  enable(byId("done"), rules.mayRank());
}

function cutShort({ rewarded }) {
  const noCode = rewarded ? ", so there is no completion code" : "";
  return {
    left: ["You have not finished", `Your answers are stored, but more are wanted${noCode && `${noCode} yet`}.`, "Go on judging"],
    finished: ["The test has ended", `It was ended before you had finished${noCode}. Your answers are stored. Tell whoever runs this test.`, ""],
  };
}

function drawPause() {
  const [title, text, resume] = (state.sitting?.left && cutShort(state.sitting)[state.phase]) || PAUSES[state.phase];
  const cause = state.phase === "stopped" && state.status?.troubles?.latest.at(-1);
  write(byId("pause").querySelector("h2"), title);
  const help = state.phase === "stopped" && !cause ? " Tell whoever runs this test." : "";
  writeProse(byId("message"), state.phase === "instructions" ? state.instructions : text + help);
  const { code, url } = state.phase === "done" ? state.reward : {};
  write(byId("code"), code ?? "");
  byId("reward").hidden = !code;
  Object.assign(byId("onward"), { hidden: !url, href: url ?? "" });
  write(byId("cause"), cause || "");
  write(byId("resume"), resume);
  byId("cause").hidden = !cause;
  byId("resume").hidden = !resume;
}

function question() {
  if (state.status?.question) return state.status.question;
  if (rules.isRanking()) return "Which is best, and which next?";
  return state.view?.options.length > 2 ? "Which is best?" : "Which is better?";
}

export function draw() {
  const { phase, status, sitting } = state;
  const paused = phase in PAUSES;
  const away = paused && phase !== "stopped";
  const newlyPaused = paused && byId("pause").hidden;
  writeProse(byId("question"), question());
  write(byId("problem"), state.delay || state.notice);
  write(byId("hint"), paused ? "" : hint());
  write(byId("count"), count());
  byId("settled").hidden = Boolean(sitting?.left) && !status?.owner; // It would only tempt a judge to stop early.
  byId("menu").hidden = !status || phase === "left" || phase === "finished" || (phase === "done" && !status.owner);
  byId("reread").hidden = !state.instructions || away;
  if (sitting?.begun) Object.assign(byId("judge"), { value: sitting.judge, readOnly: true }); // A new name would start afresh.
  byId("results").hidden = byId("finish").hidden = !status?.owner;
  byId("leave").hidden = Boolean(status?.owner);
  byId("stage").hidden = paused;
  byId("pause").hidden = !paused;
  byId("actions").hidden = document.querySelector("footer").hidden = away;
  options.setAttribute("aria-busy", phase === "loading" || (rules.isReady() && !rules.isSettled()));
  drawActions();
  if (paused) drawPause();
  else if (state.view) drawDuel();
  rearrange();
  if (newlyPaused) byId("pause").querySelector("h2").focus();
}

function rearrange() {
  const count = rules.isSlider() ? 1 : options.children.length;
  arrange(rules.isStacked() ? 1 : count, count, lens.isZoomed);
}

new ResizeObserver(rearrange).observe(byId("board"));
addEventListener("resize", rearrange);
