// The tables, plots and rendered settings of Results.
import { element } from "./dom.js";
import { load, Player } from "./media.js";
import { keyed, send } from "./server.js";

const LAST_COPIES_MILLISECONDS = 90000; // Finish waits no longer than this for thumbnails.
const AT_ONCE = 4;
const LONG_TABLE = 24; // rows

export const player = new Player();

export const plotImage = ([name, alt], state) => element("img", { className: "plot", src: keyed(`plots/${name}.png`, { state }), alt });

async function gallery(views) {
  const card = async (view) => {
    const content = player.frame(await load(view, view.title), view.title);
    return element("div", { className: "card" }, element("h2", { dir: "auto" }, view.title), content);
  };
  return element("div", { className: "gallery", hidden: !views.length }, ...(await Promise.all(views.map(card))));
}

function table(title, header, rows) {
  const cell = (tag, content) => element(tag, { className: content.length > 28 ? "long" : "", dir: "auto" }, content);
  const row = (cells, tag) => element("tr", {}, ...cells.map((content) => cell(tag, content)));
  const whole = element("table", {}, element("thead", {}, row(header, "th")), element("tbody", {}, ...rows.map((cells) => row(cells, "td"))));
  return element("div", { className: "table", tabIndex: 0, role: "group", ariaLabel: title }, whole);
}

// What a row of the scores is about. It is rendered only when it scrolls into view, or is asked for.
function preview(kind, name, place, state) {
  if (kind === "image") return element("img", { className: "thumbnail", loading: "lazy", alt: name, src: keyed(`thumbnails/${place}`, { state }) });
  const button = element("button", { className: "preview", ariaLabel: `Open ${name}` }, "Open");
  button.onclick = async () => {
    button.onclick = null;
    const view = await send("ranked", { state, place }, () => {}).catch((refusal) => ({ kind: "text", text: refusal.message }));
    button.replaceWith(player.frame(await load(view, name), name));
  };
  return button;
}

async function section({ title, header, rows, note, chosen, plot, views, shows }, state) {
  if (shows) {
    header = header.toSpliced(1, 0, { image: "picture", audio: "sound" }[shows] ?? shows);
    rows = rows.map((cells, place) => cells.toSpliced(1, 0, preview(shows, cells[1], place, state)));
  }
  const figures = table(title, header, rows);
  figures.querySelectorAll("tbody tr")[chosen]?.classList.add("chosen");
  const plots = plot ? [plotImage(plot, state)] : [];
  await Promise.allSettled(plots.map((image) => image.decode()));
  return element("section", {}, element("h2", {}, title), await gallery(views), ...plots, figures, element("p", { className: "note" }, note));
}

// What comes before the summary, what after, and what is so long that it must come last.
export async function findings({ state, personal, views, sections }) {
  const parts = [personal ? [personal] : [], ...[false, true].map((long) => sections.filter(({ rows }) => rows.length > LONG_TABLE === long))];
  const [first, rest, last] = await Promise.all(parts.map((some) => Promise.all(some.map((each) => section(each, state)))));
  return [first, [await gallery(views), ...rest], last];
}

export function judgesTable({ header, rows, roles }, control) {
  const shown = table("How the judges did", [...header, "counts"], rows.map((cells, index) => [...cells, control(cells[0], roles[index])]));
  shown.querySelectorAll("tbody tr").forEach((row, index) => row.classList.toggle("excluded", roles[index] === "excluded"));
  return shown;
}

// Loads every plot, and the thumbnails from the best down. What would need the server later is taken away.
export async function fetchAll() {
  const [deadline, waiting] = [Date.now() + LAST_COPIES_MILLISECONDS, [...document.querySelectorAll(".thumbnail")]];
  const settled = (image) => image.complete || new Promise((resolve) => (image.onload = image.onerror = resolve));
  const work = async () => {
    while (waiting.length && Date.now() < deadline) await settled(Object.assign(waiting.shift(), { loading: "eager" }));
  };
  await Promise.all([...[...document.querySelectorAll(".plot")].map(settled), ...Array.from({ length: AT_ONCE }, work)]);
  for (const node of [...waiting.filter((image) => !image.complete), ...document.querySelectorAll(".preview")]) node.remove();
}
