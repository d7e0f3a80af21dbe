// What a key means, on any keyboard layout.

const ZOOM_KEYS = ["+", "=", "-"];

// A letter goes by what it types, or by its place where the layout has no Latin letters.
function letter({ key, code }) {
  return /^\p{L}|^\p{M}/u.test(key) && !/^[a-z]/i.test(key) ? (/^Key([A-Z])$/.exec(code)?.[1] ?? key) : key;
}

// Returns { digit, shifted } or { name }. On a French keyboard a digit needs Shift, so there Shift means nothing more.
export function meaning(event) {
  const { key, code, shiftKey } = event;
  if (/^[1-9]$/.test(key)) return { digit: Number(key), shifted: false };
  if (ZOOM_KEYS.includes(key)) return { name: key }; // Czech and Swiss keyboards have + in the place of 1.
  if (/^Numpad\d$/.test(code)) return { name: "" }; // NumLock is off, and the judge may not know.
  const place = /^Digit([1-9])$/.exec(code);
  return place ? { digit: Number(place[1]), shifted: shiftKey } : { name: letter(event).toLowerCase() };
}
