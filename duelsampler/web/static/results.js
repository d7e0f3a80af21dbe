// The owner's page. All that it shows is of one moment, and it says when the run has moved on.
import { byId, element, sleep, write } from "./dom.js";
import { fetchAll, findings, judgesTable, plotImage, player } from "./findings.js";
import { confirmFinish } from "./finish.js";
import { fetchWhole } from "./media.js";
import { keyed, post, send, watch } from "./server.js";

const CHECK_MILLISECONDS = 3000;
const downloads = [...document.querySelectorAll("a[download]")];
const main = document.querySelector("main");
const complain = (text) => write(byId("problem"), text);
let results = null;
let shown = null;
let finished = false;

function refresh() {
  main.ariaBusy = true;
  return (shown = Promise.resolve(shown).then(showResults));
}

async function update() {
  await refresh();
  main.ariaBusy = false;
}

function roleButton(judge, role) {
  if (role === "proxy" || finished) return { proxy: "as a proxy", excluded: "no", person: "yes" }[role];
  const [label, next] = role === "excluded" ? ["Include", "person"] : ["Exclude", "excluded"];
  const button = element("button", { ariaLabel: `${label} ${judge}` }, label);
  button.dataset.judge = judge;
  button.onclick = async () => {
    button.onclick = null;
    button.ariaDisabled = main.ariaBusy = true;
    await send("role", { judge, role: next }, complain).catch((refusal) => complain(refusal.message));
    await refresh();
    [...byId("judges").querySelectorAll("button")].find((other) => other.dataset.judge === judge)?.focus();
    main.ariaBusy = false;
  };
  return button;
}

// They take a while to draw, which would slow the judges down each time that the owner looks in.
function showPlots() {
  const [plots, { state }] = [byId("plots"), results];
  if (plots.dataset.state === state) return;
  plots.dataset.state = plots.open ? state : "";
  plots.lastElementChild.replaceChildren(...(plots.open ? results.plots : []).map((plot) => plotImage(plot, state)));
}

function offerDownloads() {
  const offered = { "scores.csv": results?.scored, "judges.csv": !results || results.judges };
  for (const link of downloads) {
    link.href = keyed(`downloads/${link.download}`, results ? { state: results.state } : {});
    link.hidden = link.download in offered && !offered[link.download];
  }
  byId("keeping").hidden = Boolean(results) && !results.answers && !results.scored && !results.judges;
}

async function showResults() {
  try {
    const next = await send("results", {}, complain);
    player.clear();
    const [personal, rest, long] = await findings(next);
    const { summary, extent, reading, judges, settled, notes, link, local } = (results = next);
    write(byId("summary"), summary);
    write(byId("extent"), `${extent}.`);
    write(byId("reading"), reading);
    write(byId("link"), link);
    byId("local").hidden = !local;
    byId("going-on").hidden = !finished || settled;
    byId("notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
    byId("warnings").hidden = !notes.length;
    byId("personal").replaceChildren(...personal);
    byId("compromise").hidden = !personal.length;
    if (personal.length) byId("personal").before(byId("warnings"));
    byId("findings").replaceChildren(...rest);
    byId("long").replaceChildren(...long);
    byId("judges").hidden = !judges;
    if (judges) byId("judges").querySelector("div").replaceWith(judgesTable(judges, roleButton));
    byId("plots").hidden = !results.plots.length;
    byId("outdated").hidden = true;
    showPlots();
  } catch (error) {
    write(byId("summary"), `The results could not be loaded. ${error.message}`);
  }
  offerDownloads(); // The tables of answers and judges need no fit.
}

async function watchForNews() {
  while (!finished) {
    await sleep(CHECK_MILLISECONDS);
    if (!results || finished || !byId("outdated").hidden || document.hidden) continue;
    const { state } = results;
    const reply = await post("outdated", { state }).catch(() => null);
    const outdated = reply?.status === 409 || (reply?.ok && (await reply.json()).outdated);
    if (outdated && state === results.state && !finished) byId("outdated").hidden = false;
  }
}

// The server stops after this, so the page first takes its own copy of all that it has yet to load.
async function takeLastCopies() {
  write(document.querySelector("h1"), "Finished: the results");
  const links = byId("keeping").hidden ? [] : downloads.filter((link) => !link.hidden);
  for (const link of links) link.ariaDisabled = true;
  for (const link of links.toReversed()) {
    try {
      link.href = URL.createObjectURL(await fetchWhole(link.href));
      link.ariaDisabled = false;
    } catch {
      link.remove();
    }
  }
  if (results) {
    byId("plots").open = true;
    showPlots();
    await fetchAll();
  }
  await post("finish").catch(() => {});
}

async function hear(status) {
  if (!status) return;
  byId("menu").hidden = finished = status.finished;
  byId("troubles").hidden = !status.troubles.count;
  if (byId("troubles").dataset.count !== `${status.troubles.count}`) {
    byId("troubles").dataset.count = status.troubles.count;
    byId("troubles").lastElementChild.replaceChildren(...status.troubles.latest.map((text) => element("pre", {}, text)));
  }
  if (shown && !status.finished) return;
  await refresh(); // At the end again, for the answers that came since.
  byId("sharing").hidden = finished || !byId("link").textContent;
  if (status.finished) await takeLastCopies();
  main.ariaBusy = finished && !status.finished; // It may have ended meanwhile.
}

byId("back").search = location.search;
byId("finish").onclick = async () => (await confirmFinish(complain)) && send("close", {}, complain);
byId("update").onclick = update;
byId("plots").addEventListener("toggle", showPlots);
watch(hear);
watchForNews();
