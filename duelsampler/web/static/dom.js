export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Writing the same text again would have a screen reader announce it again.
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// A button with `disabled` would lose the keyboard's focus.
export const enable = (button, enabled) => button.setAttribute("aria-disabled", !enabled);

export const sizeOf = (picture) => [picture.naturalWidth ?? picture.videoWidth, picture.naturalHeight ?? picture.videoHeight];

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

// That of most of its words. A browser goes by the first letter, which may be a brand's.
function direction(text) {
  const words = text.match(/[\p{L}\p{M}]+/gu) ?? [];
  const count = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return count && 2 * count >= words.length ? "rtl" : "ltr";
}

// As `write`, for text in any script. A paragraph that is all in another script runs its own way.
export function writeProse(node, text) {
  if (node.textContent === text) return node;
  node.dir = direction(text);
  if (!RIGHT_TO_LEFT.test(text) || !text.includes("\n")) return Object.assign(node, { textContent: text });
  const own = (line) => (/\p{L}/u.test(line) && !(node.dir === "rtl" && RIGHT_TO_LEFT.test(line)) ? direction(line) : node.dir);
  node.replaceChildren(...text.split(/(?<=\n)/).map((line) => element("span", { className: "line", dir: own(line) }, line)));
  return node;
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
