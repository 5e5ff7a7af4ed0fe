// A record: its views on the left, its questions on the right.

import { element, find, number, sentence, showText } from "./dom.js";

const RELATIONS = { independent: "independent questions", cycle: "cycle" };

function box(object, size, asked) {
  const [left, top, width, height] = object.bbox;
  const isNamed = asked.includes(object.label.toLowerCase());
  const label = element("span", {}, object.crowd ? `${object.label} (crowd)` : object.label);
  const made = element("div", { className: isNamed ? "box named" : "box" }, label);
  const [across, down] = size.map((side) => (pixels) => `${(100 * pixels) / side}%`);
  Object.assign(made.style, { left: across(left), top: down(top), width: across(width), height: down(height) });
  return made;
}

function figure(picture, boxes) {
  const image = element("img", { src: picture.url, alt: "The record's image" });
  const made = element("figure", {}, image, boxes);
  image.onerror = async () => {
    const cause = await fetch(picture.url).then((reply) => reply.text(), () => "the server cannot be reached");
    made.replaceWith(element("p", { className: "alert" }, sentence(cause)));
  };
  made.style.setProperty("--aspect", picture.width / picture.height);
  made.style.setProperty("--width", `${picture.width}px`);
  return element("div", { className: "frame" }, made);
}

function showViews(card) {
  const asked = JSON.stringify(card?.wording.questions ?? "").toLowerCase();
  const images = card?.images ?? [];
  const boxes = ({ width, height }) => card.objects.map((object) => box(object, card.stated_size ?? [width, height], asked));
  const figures = images.map((picture, index) => figure(picture, index === 0 ? boxes(picture) : []));
  find("#pictures").replaceChildren(...figures);
  find("#pictures").style.setProperty("--columns", Math.ceil(Math.sqrt(images.length)));
  showText("#text", card?.text);
  showText("#caption", card?.caption);
}

function question({ question, choices, answer }, index, card) {
  const option = (text, isRight) => element("li", { className: isRight ? "right" : "", dir: "auto" }, text);
  const options = choices.length
    ? choices.map((choice) => option(choice, answer.includes(choice)))
    : answer.map((accepted) => option(accepted, true));
  const [candidate, before] = [card.candidates[index], card.original.questions[index].question];
  const note = (...content) => element("p", { className: "quiet", dir: "auto" }, content);
  return element(
    "section",
    { className: "panel" },
    element("h3", {}, `Question ${index + 1}`),
    element("p", { className: "question", dir: "auto" }, question),
    before !== question && note(element("s", {}, before)),
    element("ul", {}, options),
    candidate ? note("Written for the answer: ", candidate) : !answer.length && note("No label"),
  );
}

function answerMap({ answer_map, questions }) {
  const isLabelled = (row) => row.every((answer, index) => questions[index].answer.includes(answer));
  const cell = (answer) => element("bdi", {}, answer);
  const row = (answers) =>
    element(
      "li",
      { className: isLabelled(answers) ? "right" : "" },
      answers.flatMap((answer, index) => [index > 0 && " ↔ ", cell(answer)]),
    );
  const title = element("h3", {}, "Answers that go together");
  return element("section", { className: "panel map" }, title, element("ul", {}, answer_map.map(row)));
}

function heading(card, count) {
  const facts = [card.id, card.wording.category, RELATIONS[card.relation], card.writer && `by ${card.writer}`];
  return [
    element("h2", {}, `${number(card.index + 1)} of ${number(count)}`),
    element("span", { className: `chip ${card.status}` }, card.status),
    element("small", {}, facts.filter(Boolean).join(" · ")),
  ];
}

/** `card` is null where there is nothing to show. */
export function showCard(card, count) {
  showViews(card);
  find("#heading").replaceChildren(...(card ? heading(card, count) : []));
  const parts = card && [
    card.warning && element("p", { className: "alert" }, sentence(card.warning)),
    ...card.wording.questions.map((wording, index) => question(wording, index, card)),
    card.wording.answer_map.length > 0 && answerMap(card.wording),
  ];
  find("#questions").replaceChildren(...(parts ?? []).filter(Boolean));
  find("#questions").scrollTop = 0;
}
