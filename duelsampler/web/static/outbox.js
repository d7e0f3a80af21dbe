// Answers and undos reach the server in order, and are never abandoned. Those that wait outlast a reload.
import { sleep } from "./dom.js";
import { attempt, Refusal } from "./server.js";
import { recall, remember } from "./tab.js";

export class Outbox {
  #waiting = recall("outbox") ?? [];
  emptied = Promise.resolve();

  // `lastAnswered` names the duel that an undo takes back, once all before it has been stored.
  constructor(update, lastAnswered) {
    Object.assign(this, { update, lastAnswered });
    this.#changed();
  }

  answer(body) {
    this.#waiting.push({ action: "answer", body });
    this.#changed();
  }

  // An answer that still waits is not sent again. It may have arrived all the same, so its undo is sent.
  undo(judge) {
    const duel = this.#waiting.at(-1)?.action === "answer" ? this.#waiting.pop().body.duel : null;
    this.#waiting.push({ action: "undo", body: { judge, duel } });
    this.#changed();
  }

  #changed() {
    remember("outbox", this.#waiting);
    this.emptied = this.emptied.then(() => this.#sendAll());
  }

  async #sendAll() {
    while (this.#waiting.length) {
      const [first] = this.#waiting;
      first.body.duel ??= this.lastAnswered();
      remember("outbox", this.#waiting);
      if (!(await this.#send(first))) await sleep(1000);
      else if (this.#waiting[0] === first) this.#waiting.shift();
    }
    remember("outbox", []);
  }

  async #send({ action, body }) {
    try {
      if (!body.duel) throw new Refusal("There is nothing more to undo.");
      const reply = await attempt(action, body, (delay) => this.update({ delay }));
      if (reply) this.update(reply);
      return Boolean(reply);
    } catch (refusal) {
      this.update({ notice: refusal.message });
      return true;
    }
  }
}
