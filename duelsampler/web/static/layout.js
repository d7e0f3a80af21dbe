import { byId, sizeOf } from "./dom.js";

// In rem, so that they grow with the judge's text size.
const NARROWEST = 8.75;
const READABLE = 15; // Text gets this width, unless that would push an option off the screen.
const LOWEST = { text: 4.5, sound: 2.75 }; // What is judged is never squeezed below this. The page scrolls instead.
// In pixels.
const LOWEST_PICTURE = 160;
const SMALLEST = { pair: 240, more: 100 }; // A picture's longer side, for keeping them all on one screen.

// Rows differ by at most one option, and none is alone in a row of several: four are never 3 + 1.
function columnCounts(count) {
  const balanced = (columns) => count % columns === 0 || (columns > 2 && count % columns === columns - 1);
  return Array.from({ length: count }, (_, index) => index + 1).filter(balanced);
}

// Chooses the grid in which the options are largest, and all are on screen if they can be.
export function arrange(stacked, zoomed) {
  const [board, reference, cards] = [byId("board"), byId("reference"), [...byId("options").children]];
  if (!cards.length || !board.offsetWidth) return;
  const content = cards[0].querySelector(".content");
  const picture = content.querySelector("img, video");
  const kind = picture ? "picture" : content.querySelector("audio") ? "sound" : "text";
  const aspect = (picture && sizeOf(picture)[0] / sizeOf(picture)[1]) || 1;
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const gap = parseFloat(getComputedStyle(board).columnGap);
  const margin = cards[0].offsetWidth - content.offsetWidth;
  const chrome = Math.max(cards[0].offsetHeight, cards[0].scrollHeight) - content.offsetHeight;
  const room = board.offsetHeight - Math.max(document.body.offsetHeight - innerHeight, 0);
  const lowest = picture ? LOWEST_PICTURE : LOWEST[kind] * rem;
  const count = stacked ? 1 : cards.length;
  const placements = reference.parentNode === board && !reference.hidden ? ["beside", "above"] : ["none"];
  const smallest = cards.length + placements.length - 1 > 2 ? SMALLEST.more : SMALLEST.pair;

  const grids = placements.flatMap((placement) =>
    columnCounts(count).map((columns) => {
      const across = columns + (placement === "beside");
      const down = Math.ceil(count / columns) + (placement === "above");
      const width = (board.offsetWidth + gap) / across - gap;
      const sizeAt = (height) => Math.min(width - margin, height * aspect);
      const free = Math.floor((room + gap) / down - gap) - chrome;
      const fits = picture ? sizeAt(free) / Math.min(aspect, 1) >= smallest : free >= lowest;
      const height = fits ? free : Math.max(free, lowest);
      const needs = [width >= NARROWEST * rem || across === 1, fits, kind !== "text" || width >= READABLE * rem];
      const merit = needs.reduce((sum, met) => 2 * sum + met, 0); // Each need outweighs all after it.
      return { placement, columns, down, height, fits, size: sizeAt(height), merit };
    }),
  );
  const best = grids.sort((one, other) => other.merit - one.merit || other.size - one.size || one.down - other.down)[0];
  const height = chrome + (picture && !(zoomed && best.fits) ? Math.ceil(best.size / aspect) : best.height);
  Object.assign(board.dataset, { kind, reference: best.placement });
  board.style.setProperty("--columns", best.columns);
  board.style.setProperty("--height", `${height}px`);
  board.style.setProperty("--least", `${best.fits ? 0 : best.down * (height + gap) - gap}px`);
}
