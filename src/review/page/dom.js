export const find = (selector) => document.querySelector(selector);

/** Strings become text nodes, so that a record's text is never read as markup. Falsy children are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Shows `text` in the element, or hides it where there is none. */
export function showText(selector, text) {
  Object.assign(find(selector), { textContent: text ?? "", hidden: !text });
}

export const number = (count) => count.toLocaleString("en");
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);
