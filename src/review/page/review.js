// Keys in, commands out. The page changes only once the server has answered, and so has saved.

import { showCard } from "./card.js";
import { find, number, sentence, showText } from "./dom.js";
import { fillEditor } from "./editor.js";
import { STATUSES, showProgress, total } from "./progress.js";

const UNREACHABLE = "The server did not answer, so this is not saved. Start `samesight review` again, and repeat it.";

let screen = null;
let filter = { category: null, status: null };
/** While editing: reads the form. */
let readEdit = null;
/** The command that the server wants confirmed, which sending it again does. */
let doubted = null;

const isBusy = () => document.body.ariaBusy === "true";

function say(text, tone = "") {
  Object.assign(find("#message"), { textContent: text, className: tone });
}

function render() {
  const { card, counts } = screen;
  document.title = `${screen.file} · samesight review`;
  showText("#file", screen.file);
  showText("#stale", screen.warning && sentence(screen.warning));
  showProgress(screen, filter, changeFilter);
  showCard(card, total(counts));
  setEditing(false);
  for (const button of document.querySelectorAll("#deciding button")) button.disabled = !card;
  find("#undo").disabled = !screen.can_undo;
  find("#finished").hidden = Boolean(card);
  find("#finished h2").textContent = counts.pending || filter.status ? "Nothing is left here" : "All reviewed";
  find("#finished p").textContent =
    `${number(counts.pending)} left in all. X exports the ${number(counts.accepted + counts.edited)} accepted; ← looks back.`;
  for (const picture of screen.upcoming) new Image().src = picture.url;
}

/** Resolves to whether the command was carried out. `hint` says how to confirm it. */
async function send(fields, hint) {
  const command = { at: screen?.card?.index, filter, ...fields };
  const body = JSON.stringify({ ...command, confirmed: JSON.stringify(command) === doubted });
  document.body.ariaBusy = "true";
  const reply = await fetch("/api", { method: "POST", headers: { "Content-Type": "application/json" }, body })
    .then((response) => response.json())
    .catch(() => ({ error: UNREACHABLE }));
  document.body.ariaBusy = "false";

  doubted = reply.confirm ? JSON.stringify(command) : null;
  if (reply.error) say(sentence(reply.error), "alert failed");
  if (reply.confirm) say(`${reply.confirm}\n${hint}`, "alert");
  if (!reply.screen) return false;
  [screen, filter] = [reply.screen, command.filter];
  say("");
  render();
  return true;
}

async function decide(decision, done) {
  const card = screen.card;
  const hint = `Press ${readEdit ? "Enter" : "A"} again to accept it anyway.`;
  if (card && (await send({ action: "decide", subject: card.subject, decision }, hint))) {
    say(`Saved: record ${number(card.index + 1)} ${done}`, done);
  }
}

async function undo() {
  if (await send({ action: "undo" })) say(`Undone: record ${number(screen.card.index + 1)} is ${screen.card.status} again`);
}

async function exportAccepted() {
  if (await send({ action: "export" }, "Press X again to replace it.")) {
    say(`Wrote ${number(screen.counts.accepted + screen.counts.edited)} records to ${screen.out}`, "accepted");
  }
}

function changeFilter(change) {
  if (!readEdit && !isBusy()) send({ action: "onward", at: null, filter: { ...filter, ...change } });
}

/** Sets the filter's `name` to the next of `values`, or after the last to all. */
function cycleFilter(name, values) {
  changeFilter({ [name]: values[values.indexOf(filter[name]) + 1] ?? null });
}

function setEditing(isEditing) {
  readEdit = isEditing ? fillEditor(screen.card.wording) : null;
  doubted = null;
  find("#editor").hidden = find("#editing").hidden = !isEditing;
  find("#questions").hidden = find("#deciding").hidden = isEditing;
  const first = isEditing && find("#editor textarea");
  if (first) first.focus();
}

function toggleEditing() {
  say("");
  setEditing(!readEdit && Boolean(screen.card));
}

const toggle = (name) => () => find("#views").classList.toggle(name);
const go = (action) => () => send({ action });

const EDITING_KEYS = { enter: () => decide({ edit: readEdit() }, "edited"), escape: toggleEditing };
const KEYS = {
  a: () => decide("accept", "accepted"),
  d: () => decide("discard", "discarded"),
  e: toggleEditing,
  u: undo,
  x: exportAccepted,
  n: go("onward"),
  arrowleft: go("previous"),
  arrowright: go("next"),
  c: () => cycleFilter("category", screen.categories.map(([name]) => name)),
  s: () => cycleFilter("status", STATUSES),
  b: toggle("without-boxes"),
  t: toggle("with-text"),
  z: toggle("zoomed"),
};

const handlerOf = (key) => (readEdit ? EDITING_KEYS : KEYS)[key];

// A key pressed while a command is under way is dropped: it would decide on a record that nobody has seen.
function press(key) {
  if (screen && !isBusy()) handlerOf(key)?.();
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isForBrowser = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
  const isForControl = key === "enter" && (event.shiftKey || event.target.matches("button"));
  if (isForBrowser || isForControl || !handlerOf(key)) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) press(key);
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => press(button.dataset.key);
find("#pictures").onclick = KEYS.z;
addEventListener("beforeunload", (event) => readEdit && event.preventDefault());

send({ action: "onward" });
