// Asks the owner before the test is ended.
import { element } from "./dom.js";
import { send } from "./server.js";

const MOST_NAMED = 5;

function warning({ judges, rewarded }) {
  if (!judges.length) return "";
  const more = judges.length > MOST_NAMED ? ` and ${judges.length - MOST_NAMED} more` : "";
  const who = judges.length === 1 ? "1 judge has not finished their sitting" : `${judges.length} judges have not finished their sittings`;
  return `${who}${rewarded ? ", and will get no completion code" : ""}: ${judges.slice(0, MOST_NAMED).join(", ")}${more}.`;
}

export async function confirmFinish(onDelay) {
  const unfinished = warning(await send("unfinished", {}, onDelay));
  if (document.querySelector("dialog")) return false; // a double click
  const cancel = element("button", { autofocus: true }, "Keep going");
  const finish = element("button", { className: "primary" }, "End the test");
  const dialog = element(
    "dialog",
    { ariaLabel: "End the test for everyone?" },
    element("h2", {}, "End the test for everyone?"),
    element("p", {}, "No judge gets another comparison, and you see the results."),
    element("p", { hidden: !unfinished }, element("strong", {}, unfinished)),
    element("div", { className: "buttons" }, cancel, finish),
  );
  cancel.onclick = () => dialog.close();
  finish.onclick = () => dialog.close("finish");
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "finish");
    };
  });
}
