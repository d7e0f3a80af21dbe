// What this tab remembers across a reload, or with localStorage the whole browser. It may refuse storage, and then it remembers nothing.

export function recall(name, storage = "sessionStorage") {
  try {
    return JSON.parse(window[storage].getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value, storage = "sessionStorage") {
  try {
    window[storage].setItem(name, JSON.stringify(value));
  } catch {}
  return value;
}

// A duplicated tab gets a copy of the storage, but is another seat.
const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload" || document.wasDiscarded;
if (recall("open") && !reloaded) for (const name of ["tab", "drafts", "outbox"]) remember(name, null);
addEventListener("pageshow", () => remember("open", true));
addEventListener("pagehide", () => remember("open", false));

export const tab = recall("tab") ?? remember("tab", crypto.getRandomValues(new Uint32Array(3)).join("-"));
