import { byId } from "./dom.js";

const NARROWEST = 140;
const READABLE = 240; // Text gets this width, unless that would push an option off the screen.
const LOWEST = 120; // Below this, the stage scrolls.
const TEXT_ASPECT = 1;

// Rows differ by at most one option, and none is alone in a row of several: four are never 3 + 1.
function columnCounts(count) {
  const balanced = (columns) => count % columns === 0 || (columns > 2 && count % columns === columns - 1);
  return Array.from({ length: count }, (_, index) => index + 1).filter(balanced);
}

// Chooses the grid in which the options are largest, and all are on screen.
export function arrange(stacked) {
  const [board, reference, cards] = [byId("board"), byId("reference"), [...byId("options").children]];
  if (!cards.length) return;
  const shown = cards[0].querySelector(".content > *");
  const kind = shown.matches("img, video") ? "picture" : shown.matches("audio") ? "sound" : "text";
  const aspect = (shown.naturalWidth || shown.videoWidth) / (shown.naturalHeight || shown.videoHeight) || TEXT_ASPECT;
  const gap = parseFloat(getComputedStyle(board).columnGap);
  const margin = cards[0].offsetWidth - shown.parentNode.offsetWidth;
  const chrome = cards[0].offsetHeight - shown.parentNode.offsetHeight;
  const count = stacked ? 1 : cards.length;
  const placements = reference.parentNode === board && !reference.hidden ? ["beside", "above"] : ["none"];

  const grids = placements.flatMap((placement) =>
    columnCounts(count).map((columns) => {
      const across = columns + (placement === "beside");
      const down = Math.ceil(count / columns) + (placement === "above");
      const width = (board.offsetWidth + gap) / across - gap;
      const height = Math.floor((board.offsetHeight + gap) / down - gap);
      const size = Math.min(width - margin, (height - chrome) * aspect);
      const needs = [width >= NARROWEST || across === 1, height >= LOWEST, kind !== "text" || width >= READABLE];
      const merit = [...needs, false].indexOf(false); // how many it meets, the most important first
      return { placement, columns, height, size, merit };
    }),
  );
  const best = grids.sort((one, other) => other.merit - one.merit || other.size - one.size)[0];
  const height = kind === "picture" ? Math.ceil(best.size / aspect + chrome) : best.height;
  Object.assign(board.dataset, { kind, reference: best.placement });
  board.style.setProperty("--columns", best.columns);
  board.style.setProperty("--height", `${Math.max(Math.min(height, best.height), LOWEST)}px`);
}
