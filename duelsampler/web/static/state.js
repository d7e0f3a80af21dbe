// The judging page's one state, and what it allows. Buttons and keys both ask here, so they can't disagree.
import { Sight } from "./sight.js";
import { recall } from "./tab.js";

export const LETTERS = "ABCDEFGH";
// The seven-point scale, from left to right.
export const GRADES = [[0, 3], [0, 2], [0, 1], ["tie", null], [1, 1], [1, 2], [1, 3]].map(([verdict, strength]) => ({ verdict, strength }));

export const state = {
  phase: "loading", // then instructions, ready, stopped, left, done or finished
  status: null, // from the server: the question, and whether this is the owner
  instructions: null,
  hasLength: true, // Sittings end after so many answers. It is taken to be so until the server says.
  view: null, // the duel on screen
  draft: null,
  flipped: recall("flipped") ?? false, // the judge's choice of view, which outlasts a duel
  front: 0, // the option that is on show when they are stacked
  sight: new Sight(),
  played: new Set(),
  unshowable: false,
  marking: false, // X was pressed, so the next number marks an option as broken.
  timed: false, // The judge has had this duel before them once, and without a break.
  since: null, // when it could first be judged
  undo: null, // the duel that Undo takes back
  answers: null,
  sitting: null, // how far this judge has come, where the test keeps track of that
  reward: null,
  delay: "", // why a request is waiting
  notice: "",
};

export const isReady = () => state.phase === "ready";
export const isSlider = () => state.view?.answer === "slider";
export const isRanking = () => state.view?.answer === "rank";
export const isGraded = () => state.view?.answer === "graded";
export const hasSound = () => Boolean(state.view?.options.some((option) => option.kind === "audio"));
export const isStacked = () => isSlider() || (state.flipped && !hasSound());
export const isOnShow = (position) => position < state.view.options.length && (!isStacked() || position === state.front);
export const isUnplayed = (position) => ["audio", "video"].includes(state.view.options[position].kind) && !state.played.has(position);
const isPerceived = (position) => state.sight.hasSeen(position) && !isUnplayed(position);

// Why no verdict can be given yet, if so.
export function obstacle() {
  if (state.unshowable) return "This browser can't show everything here. Skip this one, or try another browser.";
  if (isSlider()) {
    if (state.sight.visited < 2) return "Move the slider first.";
    if (isUnplayed(state.front)) return "Play this step before you answer.";
    return state.played.size === 1 ? "Play another step too, to compare." : "";
  }
  const unseen = state.draft.sound.find((position) => state.sight.misses(position));
  if (unseen !== undefined) return `${isStacked() ? "Flip" : "Scroll"} to ${LETTERS[unseen]} before you answer.`;
  const unplayed = state.draft.sound.filter(isUnplayed).map((position) => LETTERS[position]);
  return unplayed.length ? `Play ${new Intl.ListFormat("en-GB").format(unplayed)} before you answer.` : "";
}

export const isSettled = () => isReady() && !state.sight.isGlancing;
export const mayJudge = () => isSettled() && !obstacle();
export const mayMark = (position) => isSettled() && !state.unshowable && isOnShow(position) && (isPerceived(position) || state.draft.broken.includes(position));
export const mayChoose = (position) => mayJudge() && isOnShow(position) && !state.draft.broken.includes(position);
export const mayTie = () => mayJudge() && (isRanking() ? state.draft.places : state.draft.sound).length > 1;
export const mayGrade = ({ verdict }) => (verdict === "tie" ? mayTie() : mayJudge() && !state.draft.broken.includes(verdict));
export const mayRank = () => mayJudge() && isRanking() && Boolean(state.draft.ranking);
export const mayUndo = () => Boolean(state.undo || (isReady() && state.draft.steps.length));
