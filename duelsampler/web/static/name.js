// The judge's name: from the link, or typed. Where it could claim a finished sitting, the server must take it first.
import { byId } from "./dom.js";
import { send } from "./server.js";
import { recall, remember } from "./tab.js";

const RECRUITING_IDS = ["PROLIFIC_PID", "workerId", "participantId"];
const field = byId("judge");
const finishedHere = () => recall("finished", "localStorage") ?? [];
let name = null;

export const judge = () => name;
export let named = Promise.resolve();

function use(text) {
  name = text?.trim() || null;
  if (document.activeElement !== field) field.value = name ?? "";
  const address = new URL(location);
  if (name) address.searchParams.set("judge", name);
  else address.searchParams.delete("judge");
  history.replaceState(null, "", address);
  byId("results").href = `results${address.search}`;
}

export function takeNameFromLink() {
  const query = new URL(location).searchParams;
  const id = RECRUITING_IDS.map((key) => query.get(key)?.trim()).find((value) => value && !value.includes("{")); // not a blank to fill in
  field.readOnly = Boolean(id);
  use(id ?? query.get("judge"));
}

export function takeTypedName(mayBeTaken, onDelay, onRefusal) {
  const typed = field.value.trim();
  if (!mayBeTaken || !typed || finishedHere().includes(typed)) return use(typed);
  const refuse = (refusal) => {
    field.value = name ?? "";
    onRefusal(refusal.message);
  };
  named = named.then(() => send("name", { judge: typed }, onDelay)).then(() => use(typed), refuse);
}

// Whoever closes the tab before copying the code can type their name in this browser again.
export const noteFinished = () => name && remember("finished", [...new Set([...finishedHere(), name])], "localStorage");
