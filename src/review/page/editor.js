// The form for an edit. A list ends in an empty row for adding to it, and loses a row that is emptied.

import { element, find } from "./dom.js";

const field = (value, ariaLabel, placeholder = "") =>
  element("textarea", { value, ariaLabel, placeholder, rows: 1, dir: "auto" });
const isFilled = (cells) => cells.some((cell) => cell.trim());

/** `rows` of cells, with a column for each of `labels`. Returns the element, and a function that reads it. */
function list(title, rows, labels) {
  const node = element("div", { className: labels.length > 1 ? "list table" : "list" });
  const values = (row) => [...row.children].map((cell) => cell.value);
  const add = (cells) =>
    node.append(element("div", {}, labels.map((label, index) => field(cells[index] ?? "", label, "add"))));
  [...rows, []].forEach(add);
  node.oninput = () => isFilled(values(node.lastChild)) && add([]);
  return [[element("h3", {}, title), node], () => [...node.children].map(values).filter(isFilled)];
}

function questionFields({ question, choices, answer }, index) {
  const name = `Question ${index + 1}`;
  const text = field(question, name);
  const column = (title, items) => list(title, items.map((item) => [item]), [`${name}: ${title}`]);
  const [answerNodes, readAnswer] = column("Answer", answer);
  const [choiceNodes, readChoices] = column("Choices", choices);
  return [
    element("section", { className: "panel" }, element("h3", {}, name), text, answerNodes, choiceNodes),
    () => ({ question: text.value, choices: readChoices().flat(), answer: readAnswer().flat() }),
  ];
}

/** Fills the form with `wording`, and returns a function that reads the edited wording. */
export function fillEditor(wording) {
  const questions = wording.questions.map(questionFields);
  const columns = wording.questions.map((_, index) => `Goes together: answer ${index + 1}`);
  const [mapNodes, readMap] = list("Answers that go together", wording.answer_map, columns);
  const category = field(wording.category ?? "", "Category");
  find("#editor").replaceChildren(
    ...questions.map(([node]) => node),
    element("section", { className: "panel" }, columns.length > 1 && mapNodes, element("h3", {}, "Category"), category),
  );
  return () => ({ category: category.value, questions: questions.map(([, read]) => read()), answer_map: readMap() });
}
