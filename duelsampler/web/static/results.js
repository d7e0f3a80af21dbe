import { byId, countAnswers, element, linkPlayers, mediaElement, post } from "./shared.js";

const PLOTS = {
  peak: "Where the optimum lies, for each parameter",
  utility: "The learned preference, with the duels drawn on it",
  progress: "The estimate and its interval, answer by answer",
};

byId("back").search = location.search;
try {
  const response = await post("results");
  if (!response.ok) throw new Error(await response.text());
  const { answers, rows, notes, views } = await response.json();
  byId("summary").textContent = `After ${countAnswers(answers)}.`;
  for (const view of views) {
    const content = element("div", { className: "content" }, mediaElement(view, view.title));
    byId("options").append(element("section", { className: "option" }, element("h2", {}, view.title), content));
  }
  linkPlayers(document.querySelectorAll("audio, video"));
  const row = (cells, index) => element("tr", {}, ...cells.map((cell) => element(index ? "td" : "th", {}, cell)));
  document.querySelector("table").append(...rows.map(row));
  byId("notes").append(...notes.map((note) => element("li", {}, note)));
  for (const [name, alt] of Object.entries(PLOTS)) byId("plots").append(element("img", { src: `plots/${name}.png`, alt }));
} catch (error) {
  byId("summary").textContent = `The results could not be loaded: ${error.message}`;
}
