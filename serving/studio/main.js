// Opens the studio: the key, the list of models, and a desk for the one that is chosen.

import { charactersDesk } from "./characters.js";
import { illustratorDesk } from "./illustrator.js";
import { complain, element, guarded } from "./page.js";
import { ask, key } from "./server.js";

const [main, lock, chooser, menu] = ["main", "#lock", "#models", "#models select"].map((own) =>
  document.querySelector(own),
);
const desks = new Map(); // Each keeps its work while another is shown.
let desk;

function choose(model) {
  if (!desks.has(model)) desks.set(model, (model.kind === "illustrator" ? illustratorDesk : charactersDesk)(model));
  desk = desks.get(model);
  main.replaceChildren(...desk.nodes);
  history.replaceState(null, "", `#${new URLSearchParams({ model: model.name })}`);
  complain();
}

const open = guarded(async () => {
  const reply = await ask("v1/models").catch((error) => {
    lock.hidden = error.status !== 401;
    if (lock.hidden) throw error;
    lock.querySelector("input").focus();
    if (key.get()) throw new Error("That is not this server's key.");
  });
  if (!reply) return;
  const { models } = await reply.json();
  [lock.hidden, chooser.hidden] = [true, false];
  menu.replaceChildren(...models.map((model) => element("option", {}, model.name)));
  const wanted = new URLSearchParams(location.hash.slice(1)).get("model");
  menu.selectedIndex = Math.max(
    0,
    models.findIndex((model) => model.name === wanted),
  );
  menu.onchange = () => choose(models[menu.selectedIndex]);
  menu.onchange();
});

lock.onsubmit = (event) => {
  event.preventDefault();
  key.set(
    lock
      .querySelector("input")
      .value.trim()
      .replace(/[^ -~]/g, "?"),
  ); // A header can hold nothing else.
  open();
};

function take(event, { files: [file] }) {
  document.body.classList.remove("dropping");
  if (!file) return;
  event.preventDefault();
  desk?.take(file);
}

document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  take(event, event.dataTransfer);
};
document.onpaste = (event) => take(event, event.clipboardData);
document.onkeydown = (event) => desk?.shortcut?.(event);

open();
