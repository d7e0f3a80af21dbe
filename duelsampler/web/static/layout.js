import { byId, sizeOf } from "./dom.js";

// In rem, so that they grow with the judge's text size.
const NARROWEST = 7.5;
const READABLE = 15; // Text gets this width, unless that would push an option off the screen.
const LOWEST = { text: 3, sound: 2.75 }; // What is judged is never squeezed below this. The page scrolls instead.
// In pixels.
const SMALLEST_PICTURE = 80; // its longer side
const SCROLLED_PICTURE = 160; // its height, where the page has to scroll anyway

// Rows differ by at most one option, and none is alone in a row of several: four are never 3 + 1.
function columnCounts(count) {
  const balanced = (columns) => count % columns === 0 || (columns > 2 && count % columns === columns - 1);
  return Array.from({ length: count }, (_, index) => index + 1).filter(balanced);
}

function measure(board, card) {
  const content = card.querySelector(".content");
  const picture = content.querySelector("img, video");
  return {
    kind: picture ? "picture" : content.querySelector("audio") ? "sound" : "text",
    aspect: (picture && sizeOf(picture)[0] / sizeOf(picture)[1]) || 1,
    rem: parseFloat(getComputedStyle(document.documentElement).fontSize),
    gap: parseFloat(getComputedStyle(board).columnGap),
    margin: card.offsetWidth - content.offsetWidth,
    chrome: Math.max(card.offsetHeight, card.scrollHeight) - content.offsetHeight,
    boardWidth: board.offsetWidth,
    placements: byId("reference").parentNode === board && !byId("reference").hidden ? ["beside", "above"] : ["none"],
  };
}

// The grid in which all fit into a board of this height, and of those the one in which they are largest.
function bestGrid(count, room, { kind, aspect, rem, gap, margin, chrome, boardWidth, placements }) {
  const grids = placements.flatMap((placement) =>
    columnCounts(count).map((columns) => {
      const across = columns + (placement === "beside");
      const down = Math.ceil(count / columns) + (placement === "above");
      const width = (boardWidth + gap) / across - gap;
      const sizeAt = (height) => Math.min(width - margin, height * aspect);
      const free = Math.floor((room + gap) / down - gap) - chrome;
      const fits = kind === "picture" ? sizeAt(free) / Math.min(aspect, 1) >= SMALLEST_PICTURE : free >= LOWEST[kind] * rem;
      const height = fits ? free : kind === "picture" ? SCROLLED_PICTURE : 1.5 * LOWEST[kind] * rem;
      const needs = [width >= NARROWEST * rem || across === 1, fits, kind !== "text" || width >= READABLE * rem];
      const merit = needs.reduce((sum, met) => 2 * sum + met, 0); // Each need outweighs all after it.
      return { placement, columns, down, fits, size: sizeAt(height), merit, needed: down * (height + chrome + gap) - gap };
    }),
  );
  return grids.sort((one, other) => other.merit - one.merit || other.size - one.size || one.down - other.down)[0];
}

// The page's height goes by the most options that are ever on show, so that neither a flip nor a hint moves a button.
export function arrange(onShow, mostOnShow, zoomed) {
  const [board, card, hint, page] = [byId("board"), byId("options").firstChild, byId("hint"), document.body];
  if (!card || !board.offsetWidth) return page.style.removeProperty("min-height");
  const sizes = measure(board, card);
  const longHint = hint.offsetHeight - parseFloat(getComputedStyle(hint).minHeight);
  const room = Math.round(board.offsetHeight + longHint - Math.max(page.offsetHeight - innerHeight, 0));
  const whole = bestGrid(mostOnShow, room, sizes);
  page.style.minHeight = whole.fits ? "" : `${innerHeight + whole.needed - room}px`;
  const { placement, columns, down } = bestGrid(onShow, board.offsetHeight + longHint, sizes);
  const free = Math.floor((board.offsetHeight + sizes.gap) / down - sizes.gap) - sizes.chrome;
  const widest = (sizes.boardWidth + sizes.gap) / (columns + (placement === "beside")) - sizes.gap - sizes.margin;
  const height = sizes.kind === "picture" && !zoomed ? Math.min(free, Math.ceil(widest / sizes.aspect)) : free;
  Object.assign(board.dataset, { kind: sizes.kind, reference: placement });
  board.style.setProperty("--columns", columns);
  board.style.setProperty("--height", `${sizes.chrome + height}px`);
}

// At least half of it is in the window, or it fills half of that.
export function isInWindow(node) {
  const { top, bottom, height } = node.getBoundingClientRect();
  return height > 0 && Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
}
