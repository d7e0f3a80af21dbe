export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function post(action, body = {}) {
  return fetch(`api/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

export const countAnswers = (count) => `${count} answer${count === 1 ? "" : "s"}`;

export function mediaElement({ kind, text, url }, label) {
  if (kind === "text") return element("div", { className: "text", textContent: text });
  if (kind === "image") return element("img", { src: url, alt: label });
  return element(kind, { src: url, controls: true, loop: true, preload: "auto", playsInline: true, ariaLabel: label });
}

// One player sounds at a time, and each takes over where the last one was.
export function linkPlayers(players) {
  let last = null;
  for (const player of players) {
    player.addEventListener("play", () => {
      if (last && last !== player) {
        player.currentTime = last.currentTime;
        last.pause();
      }
      last = player;
    });
  }
}
