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

// The second click of a double click would land on something that the judge has not seen.
export function onPress(button, action) {
  button.addEventListener("click", (event) => event.detail < 2 && action());
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function confirmFinish() {
  const cancel = element("button", { autofocus: true }, "Keep going");
  const finish = element("button", { className: "primary" }, "End the test");
  const dialog = element(
    "dialog",
    { ariaLabel: "End the test for everyone?" },
    element("h2", {}, "End the test for everyone?"),
    element("p", {}, "No judge gets another comparison, and you see the results."),
    element("div", { className: "buttons" }, cancel, finish),
  );
  onPress(cancel, () => dialog.close());
  onPress(finish, () => dialog.close("finish"));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "finish");
    };
  });
}
