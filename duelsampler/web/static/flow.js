// From one duel to the next: sends what the judge said, then fetches and loads what comes after.
import { byId, sleep, write } from "./dom.js";
import { Draft } from "./draft.js";
import { draw, mount, optionName } from "./draw.js";
import { load, Player } from "./media.js";
import { post, Refusal, send } from "./server.js";
import { isSlider, isStacked, state } from "./state.js";
import { recall, remember } from "./tab.js";

const SETTLE_MILLISECONDS = 200; // Nobody sees and judges this quickly, so such a press was meant for the duel before.

export const player = new Player(byId("seek"));
export const judge = () => byId("judge").value.trim() || null;
let writes = Promise.resolve(); // Answers and undos reach the server in order, and are never abandoned.
let loading = new AbortController();

export function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

const onDelay = (delay) => delay !== state.delay && update({ delay });

// `makeBody` is called in its turn, when what came before has been stored.
export function store(action, makeBody) {
  writes = writes.then(async () => {
    const body = makeBody();
    if (!body.duel) return;
    remember("unsent", { action, body });
    try {
      update(await send(action, body, onDelay));
    } catch (refusal) {
      update({ notice: refusal.message });
    }
    remember("unsent", null);
  });
}

export const allStored = () => writes;

async function loadAll(view, signal) {
  const options = view.options.map((option, position) => load(option, optionName(view, position), signal));
  return Promise.all([view.reference && load(view.reference, "Reference", signal), ...options]);
}

// All options appear at once, so that loading gives nothing away.
function show(view, [reference, ...nodes], handlers) {
  const count = nodes.length;
  Object.assign(state, { view, draft: new Draft(view.duel, count), undo: view.undo, answers: view.answers });
  state.front = isSlider() ? Math.floor(count / 2) : 0;
  state.seen = new Set(isStacked() ? [state.front] : state.draft.positions);
  state.unshowable = [reference, ...nodes].some((node) => node?.matches(".unshowable"));
  if (state.unshowable) post("unplayable").catch(() => {});
  player.clear();
  const contents = nodes.map((node, position) => player.frame(node, optionName(view, position)));
  mount(contents, reference && player.frame(reference, "Reference"), handlers);
}

async function showProgress() {
  const progress = await post("progress", { judge: judge() }).then((response) => response.json()).catch(() => null);
  if (!progress) return;
  byId("closeness").value = progress.closeness;
  write(byId("enough"), progress.enough ? "More answers would change little." : "");
}

function showWait(signal) {
  const started = Date.now();
  const ticker = setInterval(() => {
    byId("waiting").hidden = false;
    write(byId("elapsed"), `Preparing the next comparison (${Math.round((Date.now() - started) / 1000)} s)`);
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

export async function advance(handlers, retry = false) {
  halt("loading");
  const own = (loading = new AbortController());
  const { signal } = own;
  showWait(signal);
  await writes;
  while (!signal.aborted) {
    try {
      const view = await send("duel", { judge: judge(), retry }, onDelay, signal);
      if (view.finished) return; // The status says so too, and ends the page.
      if (view.stopped) return halt("stopped", { view: null, undo: view.undo, answers: view.answers });
      const nodes = await loadAll(view, signal);
      signal.throwIfAborted();
      show(view, nodes, handlers);
      await sleep(SETTLE_MILLISECONDS);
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

const unsent = recall("unsent");
if (unsent) store(unsent.action, () => unsent.body);
