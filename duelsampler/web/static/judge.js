import { byId, countAnswers, linkPlayers, mediaElement, post } from "./shared.js";

const LETTERS = "ABCDEFGH";
const options = byId("options");
const address = new URL(location);
const browser = (localStorage.browser ??= crypto.getRandomValues(new Uint32Array(3)).join("-"));
let judge = address.searchParams.get("judge")?.trim() || null;
let view = null; // The duel on screen. While it is null, input is ignored.
let working = false;
let front = -1; // The option that is flipped to, or playing.

const cards = () => [...options.children];
const players = () => [...options.querySelectorAll("audio, video")];
const brokenPositions = () => cards().flatMap((card, position) => (card.classList.contains("failed") ? [position] : []));
const complain = (text) => (byId("problem").textContent = text);

// Every action is safe to repeat, so keep trying until the server has it.
async function send(action, body) {
  for (let attempt = 0; ; attempt++) {
    const response = await post(action, { browser, judge, ...body }).catch(() => null);
    if (response && response.status < 500) {
      if (attempt) complain("");
      if (response.ok) return response.json();
      complain(await response.text());
      return null;
    }
    complain("The server is not answering. Keep this page open: it will go on trying.");
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function makeCard(option, position, all) {
  const card = document.importNode(byId("option").content.firstElementChild, true);
  const name = `Option ${LETTERS[position]}`;
  const [pick, broken] = card.querySelectorAll("button");
  card.ariaLabel = card.querySelector("h2").textContent = name;
  card.querySelector(".content").append(mediaElement(option, name));
  pick.firstChild.textContent = `${LETTERS[position]} is ${all.length === 2 ? "better" : "best"}`;
  pick.lastChild.textContent = all.length === 2 ? "←→"[position] : position + 1;
  broken.lastChild.textContent = `⇧${position + 1}`;
  broken.ariaLabel = `${name} is broken`;
  onPress(pick, () => answer(position));
  onPress(broken, () => toggleBroken(position));
  return card;
}

async function show(next) {
  const fresh = next.options.map(makeCard);
  // All pictures appear at once, so that loading gives nothing away.
  await Promise.allSettled(fresh.flatMap((card) => [...card.querySelectorAll("img")].map((image) => image.decode())));
  const focused = [...options.querySelectorAll("button")].indexOf(document.activeElement);
  options.replaceChildren(...fresh);
  options.querySelectorAll("button")[focused]?.focus();
  options.dataset.duel = next.duel;
  linkPlayers(players());
  players().forEach((player, position) => player.addEventListener("play", () => (front = position)));
  unflip();
  byId("flip").hidden = next.options.every((option) => option.kind === "text");
  byId("flip").firstChild.textContent = players().length ? "Play the other" : "Flip in place";
  byId("question").textContent = fresh.length === 2 ? "Which is better?" : "Which is best?";
  byId("count").textContent = `${countAnswers(next.answers)} so far.`;
  byId("undo").ariaDisabled = !next.undo;
  byId("tie").ariaDisabled = false;
  view = next;
}

async function showProgress() {
  const response = await post("progress").catch(() => null);
  if (!response?.ok) return;
  const { closeness, enough } = await response.json();
  byId("closeness").value = closeness;
  byId("enough").textContent = enough ? "More answers would change little. You can finish." : "";
}

// Runs an action, if any, and only then moves on to the duel that the server has for this judge.
async function advance(action, body, retry = false) {
  if (working) return;
  [view, working] = [null, true];
  complain("");
  options.ariaBusy = true;
  players().forEach((player) => player.pause());
  const started = Date.now();
  const ticker = setInterval(() => {
    byId("elapsed").textContent = `Preparing the next comparison (${Math.round((Date.now() - started) / 1000)} s)`;
  }, 500);
  if (action) await send(action, body);
  const next = await send("duel", { retry });
  if (next?.stopped) complain("The options keep failing to render, so no more will be asked. Tell whoever runs this test.");
  if (next?.options) await show(next);
  else options.replaceChildren();
  byId("retry").hidden = Boolean(view);
  byId("actions").hidden = !view;
  clearInterval(ticker);
  byId("elapsed").textContent = "";
  options.ariaBusy = working = false;
  if (view) showProgress();
}

function answer(verdict) {
  const broken = brokenPositions();
  if (!view || broken.includes(verdict) || verdict >= cards().length) return;
  if (verdict === "tie" && cards().length - broken.length < 2) return;
  advance("answer", { duel: view.duel, verdict, broken });
}

function toggleBroken(position) {
  const card = cards()[position];
  if (!view || !card) return;
  card.querySelector(".broken").ariaPressed = card.querySelector(".pick").ariaDisabled = card.classList.toggle("failed");
  const left = cards().length - brokenPositions().length;
  byId("tie").ariaDisabled = left < 2;
  if (!left) answer(null);
}

function flip() {
  if (!view || byId("flip").hidden) return;
  front = (front + 1) % cards().length;
  cards()[front].querySelector("audio, video")?.play().catch(() => {}); // A quick second flip interrupts it.
  if (options.querySelector("audio")) return;
  options.classList.add("stacked");
  cards().forEach((card, position) => card.classList.toggle("front", position === front));
  byId("unflip").hidden = false;
}

function unflip() {
  front = -1;
  options.classList.remove("stacked");
  byId("unflip").hidden = true;
}

function undo() {
  if (view?.undo) advance("undo", { duel: view.undo });
}

async function finish() {
  if (!(await send("finish"))) return;
  view = null;
  document.querySelector("header").replaceChildren(byId("question"));
  byId("question").textContent = "Finished. Thank you.";
  document.querySelector("main").hidden = true;
}

// The second click of a double click would land on a duel that the judge has not seen.
function onPress(button, action) {
  button.addEventListener("click", (event) => event.detail < 2 && action());
}

const ACTIONS = { tie: () => answer("tie"), skip: () => answer("skip"), undo, finish, retry: () => advance(null, null, true) };
for (const [id, action] of Object.entries(ACTIONS)) onPress(byId(id), action);
byId("flip").addEventListener("click", flip);
byId("unflip").addEventListener("click", unflip);

const KEYS = {
  arrowleft: () => answer(0),
  arrowright: () => answer(cards().length - 1),
  t: ACTIONS.tie,
  s: ACTIONS.skip,
  u: undo,
  f: flip,
  escape: unflip,
};
addEventListener("keydown", (event) => {
  if (event.target === byId("judge") || event.ctrlKey || event.metaKey || event.altKey) return;
  const position = Number(/^(?:Digit|Numpad)([1-8])$/.exec(event.code)?.[1]) - 1;
  const byNumber = () => (event.shiftKey ? toggleBroken(position) : answer(position));
  const action = KEYS[event.key.toLowerCase()] ?? (position >= 0 ? byNumber : null);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (action && !event.repeat) action();
}, true);

function showName() {
  byId("judge").value = judge ?? "";
  if (judge) address.searchParams.set("judge", judge);
  else address.searchParams.delete("judge");
  history.replaceState(null, "", address);
  byId("results").search = address.search;
}

// A new name keeps the duel on screen, which the judge may be in the middle of.
byId("judge").addEventListener("change", (event) => {
  judge = event.target.value.trim() || null;
  showName();
  event.target.blur();
});
addEventListener("pageshow", (event) => event.persisted && advance());
showName();
advance();
