import { sleep } from "./dom.js";
import { tab } from "./tab.js";

// The key goes with each request: a cookie would be shared between tabs, and refused inside a notebook.
const key = new URL(location).searchParams.get("key");
export function keyed(path, query = {}) {
  const address = new URL(path, location);
  for (const [name, value] of Object.entries({ ...query, ...(key && { key }) })) address.searchParams.set(name, value);
  return path.split("?")[0] + address.search;
}

export function post(action, body = {}, options = {}) {
  return fetch(keyed(`api/${action}`), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ browser: tab, ...body }),
    ...options,
  });
}

export class Refusal extends Error {}

// The reply, or null if it is worth trying again. `onDelay` hears why.
export async function attempt(action, body, onDelay, signal) {
  try {
    const response = await post(action, body, { signal });
    const text = await response.text();
    if (response.status < 500) onDelay("");
    if (response.ok) return JSON.parse(text);
    if (response.status < 500) throw new Refusal(text);
    if (response.status === 507) onDelay(`Saving failed. Keep this page open: it will go on trying. ${text}`);
    else if (response.status === 500) onDelay("The server hit an error. Keep this page open: it will go on trying.");
    else throw new TypeError(text);
  } catch (error) {
    if (error instanceof Refusal || signal?.aborted) throw error;
    onDelay("The server is not answering. Keep this page open: it will go on trying.");
  }
  return null;
}

// Every action is safe to repeat, so it is tried until the server takes or refuses it.
export async function send(action, body, onDelay, signal) {
  for (;;) {
    const reply = await attempt(action, body, onDelay, signal);
    if (reply) return reply;
    await sleep(1000);
  }
}

// Hears the status once a second, or null if there is none, until the test is finished.
export async function watch(onStatus) {
  for (;;) {
    const status = await post("status").then((response) => response.json()).catch(() => null);
    onStatus(status);
    if (status?.finished) return;
    await sleep(1000);
  }
}

addEventListener("pagehide", () => post("leave", {}, { keepalive: true }).catch(() => {}));
