// The judging page's one state, and what it allows. Buttons and keys both ask here, so they can't disagree.
import { recall } from "./tab.js";

export const LETTERS = "ABCDEFGH";

export const state = {
  phase: "loading", // then ready, stopped, left or finished
  status: null, // from the server: the question, and whether this is the owner
  view: null, // the duel on screen
  draft: null,
  flipped: recall("flipped") ?? false, // the judge's choice of view, which outlasts a duel
  front: 0, // the option that is on show when they are stacked
  seen: new Set(),
  unshowable: false,
  undo: null, // the duel that Undo takes back
  answers: null,
  delay: "", // why a request is waiting
  notice: "",
};

export const isReady = () => state.phase === "ready";
export const isSlider = () => state.view?.answer === "slider";
export const isRanking = () => state.view?.answer === "rank";
export const hasSound = () => Boolean(state.view?.options.some((option) => option.kind === "audio"));
export const isStacked = () => isSlider() || (state.flipped && !hasSound());
export const isOnShow = (position) => position < state.view.options.length && (!isStacked() || position === state.front);

// Why no verdict can be given yet, if so.
export function obstacle() {
  if (state.unshowable) return "This browser can't show everything here. Skip this one, or try another browser.";
  if (isSlider()) return state.seen.size > 1 ? "" : "Move the slider first.";
  const unseen = state.draft.sound.find((position) => !state.seen.has(position));
  return unseen === undefined ? "" : `Flip to ${LETTERS[unseen]} before you answer.`;
}

const mayJudge = () => isReady() && !obstacle();
export const mayMark = (position) => isReady() && !state.unshowable && isOnShow(position);
export const mayChoose = (position) => mayJudge() && isOnShow(position) && !state.draft.broken.includes(position);
export const mayTie = () => mayJudge() && (isRanking() ? state.draft.places : state.draft.sound).length > 1;
export const mayRank = () => mayJudge() && isRanking() && Boolean(state.draft.ranking);
export const mayUndo = () => Boolean(state.undo || (isReady() && state.draft.steps.length));
