import { byId, confirmFinish, element, write } from "./dom.js";
import { fetchWhole, load, Player } from "./media.js";
import { keyed, post, send, watch } from "./server.js";

const PLOTS = {
  peak: "Where the best setting lies, for each parameter",
  utility: "The learned preference, with the duels drawn on it",
  progress: "The estimate and its interval, answer by answer",
};
const player = new Player();
const downloads = [...document.querySelectorAll("a[download]")];
const complain = (text) => write(byId("problem"), text);
let shown = null;
let finished = false;
const refresh = () => (shown = Promise.resolve(shown).then(showResults));

async function gallery(views) {
  const card = async (view) => {
    const content = player.frame(await load(view, view.title), view.title);
    return element("div", { className: "card" }, element("h2", {}, view.title), content);
  };
  return element("div", { className: "gallery", hidden: !views.length }, ...(await Promise.all(views.map(card))));
}

function table(title, header, rows) {
  const cell = (tag, content) => element(tag, { className: content.length > 28 ? "long" : "", dir: "auto" }, content);
  const row = (cells, tag) => element("tr", {}, ...cells.map((content) => cell(tag, content)));
  const whole = element("table", {}, element("thead", {}, row(header, "th")), element("tbody", {}, ...rows.map((cells) => row(cells, "td"))));
  return element("div", { className: "table", tabIndex: 0, role: "group", ariaLabel: title }, whole);
}

async function section({ title, header, rows, note, plot, views }) {
  const plots = plot ? [Object.assign(await load(plot, plot.title), { className: "plot" })] : [];
  return element("section", {}, element("h2", {}, title), ...plots, table(title, header, rows), element("p", { className: "note" }, note), await gallery(views));
}

function roleButton(judge, role) {
  const [label, next] = role === "excluded" ? ["Include", "person"] : ["Exclude", "excluded"];
  const button = element("button", { ariaLabel: `${label} ${judge}` }, label);
  button.dataset.judge = judge;
  button.onclick = async () => {
    button.onclick = null;
    button.ariaDisabled = document.querySelector("main").ariaBusy = true;
    await send("role", { judge, role: next }, complain).catch((refusal) => complain(refusal.message));
    await refresh();
    [...byId("judges").querySelectorAll("button")].find((other) => other.dataset.judge === judge)?.focus();
    document.querySelector("main").ariaBusy = false;
  };
  return button;
}

function showJudges(judges) {
  byId("judges").hidden = !judges;
  if (!judges) return;
  const { header, rows, roles } = judges;
  const last = (name, role) => (role === "proxy" ? "as a proxy" : finished ? (role === "excluded" ? "no" : "yes") : roleButton(name, role));
  const shown = table("How the judges did", [...header, "counts"], rows.map((cells, index) => [...cells, last(cells[0], roles[index])]));
  shown.querySelectorAll("tbody tr").forEach((row, index) => row.classList.toggle("excluded", roles[index] === "excluded"));
  byId("judges").querySelector("div").replaceWith(shown);
}

function warnings(notes) {
  const list = element("ul", { id: "notes" }, ...notes.map((note) => element("li", {}, note)));
  return element("section", { hidden: !notes.length }, element("h2", {}, "Worth knowing"), list);
}

async function showResults() {
  try {
    const { summary, extent, answers, views, sections, judges, settled, notes, link, local } = await send("results", {}, complain);
    write(byId("summary"), summary);
    write(byId("extent"), `${extent}.`);
    write(byId("link"), link);
    byId("local").hidden = !local;
    byId("going-on").hidden = !finished || settled;
    showJudges(judges);
    player.clear();
    byId("findings").replaceChildren(await gallery(views), ...(await Promise.all(sections.map(section))), warnings(notes));
    byId("keeping").hidden = byId("plots").hidden = !answers;
  } catch (error) {
    byId("keeping").hidden = false; // The table of answers needs no fit.
    write(byId("summary"), `The results could not be loaded. ${error.message}`);
  }
}

// The server stops after this, so the page takes its own copy of each download first. The report has the plots.
async function takeLastCopies() {
  write(document.querySelector("h1"), "Finished: the results");
  byId("plots").remove();
  for (const link of downloads) link.ariaDisabled = true;
  for (const link of byId("keeping").hidden ? [] : downloads.toReversed()) {
    try {
      link.href = URL.createObjectURL(await fetchWhole(`downloads/${link.download}`));
      link.ariaDisabled = false;
    } catch {
      link.remove();
    }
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
  byId("sharing").hidden = status.finished || !byId("link").textContent;
  if (status.finished) await takeLastCopies();
  document.querySelector("main").ariaBusy = false;
}

byId("back").search = location.search;
for (const link of downloads) link.href = keyed(`downloads/${link.download}`);
byId("finish").onclick = async () => (await confirmFinish()) && send("close", {}, complain);

// Plots take a while to draw, which would slow the judges down each time that the owner looks in.
const drawPlots = () => Object.entries(PLOTS).map(([name, alt]) => element("img", { src: keyed(`plots/${name}.png`), alt }));
byId("plots").addEventListener("toggle", () => byId("plots").append(...drawPlots()), { once: true });
watch(hear);
