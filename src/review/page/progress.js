// The sidebar: progress by category and by status. Each row is also a filter.

import { element, find, number } from "./dom.js";

export const STATUSES = ["pending", "accepted", "edited", "discarded"];
export const total = (counts) => STATUSES.reduce((sum, status) => sum + counts[status], 0);

function bar(counts) {
  const part = (status) => {
    const made = element("i", { className: status });
    made.style.width = `${(100 * counts[status]) / total(counts)}%`;
    return made;
  };
  return element("span", { className: "progress" }, STATUSES.slice(1).map(part));
}

export function showProgress(screen, filter, onFilter) {
  const row = (change, isChosen, name, figure, ...more) =>
    element(
      "button",
      { ariaPressed: String(isChosen), onclick: () => onFilter(change) },
      name,
      element("small", {}, figure),
      more,
    );
  const categoryRow = ([category, counts]) =>
    row(
      { category },
      category === filter.category,
      element("span", {}, category === null ? "All" : category || "no category"),
      `${number(total(counts) - counts.pending)} / ${number(total(counts))}`,
      bar(counts),
    );
  const listed = screen.categories.length > 1 ? screen.categories : [];
  find("#categories").replaceChildren(...[[null, screen.counts], ...listed].map(categoryRow));

  const counts = screen.categories.find(([name]) => name === filter.category)?.[1] ?? screen.counts;
  const statusRow = (status) =>
    row(
      { status: status === filter.status ? null : status },
      status === filter.status,
      element("span", { className: `dot ${status}` }, status),
      number(counts[status]),
    );
  find("#statuses").replaceChildren(...STATUSES.map(statusRow));
}
