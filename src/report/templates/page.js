"use strict";

const FIRST_CARDS = 6;
const MORE_CARDS = 24;
const thumbnails = JSON.parse(document.getElementById("thumbnails").textContent);
const zoom = document.getElementById("zoom");
zoom.addEventListener("click", () => zoom.close());

// Cards share images, so each is stored once and put in place when its card is first shown.
function loadImages(card) {
  for (const button of card.querySelectorAll(".thumbnail:not(:has(img))")) {
    const src = thumbnails[button.dataset.image];
    button.disabled = !src;
    if (!src) continue;
    button.replaceChildren(Object.assign(new Image(), { src, alt: "The image that was asked about" }));
    button.addEventListener("click", () => {
      zoom.querySelector("img").src = src;
      zoom.showModal();
    });
  }
}

function setUpGallery(form) {
  const cards = [...document.querySelectorAll("#gallery .card")];
  const texts = cards.map((card) => card.textContent.toLowerCase());
  const more = document.getElementById("more");
  let limit;

  function show(count) {
    const { group, category, search } = Object.fromEntries(new FormData(form));
    const matching = cards.filter(
      (card, index) =>
        (!group || card.dataset.group === group) &&
        (!category || card.dataset.category === category) &&
        texts[index].includes(search.trim().toLowerCase()),
    );
    limit = count;
    const shown = new Set(matching.slice(0, limit));
    for (const card of cards) card.hidden = !shown.has(card);
    shown.forEach(loadImages);
    more.hidden = shown.size === matching.length;
    document.getElementById("shown").textContent = `Showing ${shown.size} of ${matching.length}.`;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => show(FIRST_CARDS));
  more.addEventListener("click", () => show(limit + MORE_CARDS));
  show(FIRST_CARDS);
}

document.querySelectorAll(".filters").forEach(setUpGallery);
document.querySelectorAll("#rollouts .card").forEach(loadImages);
