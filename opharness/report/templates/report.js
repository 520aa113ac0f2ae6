"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

// Empty cells go last in either direction.
function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const entries = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell.textContent, key: Number(cell.dataset.key) };
  });
  entries.sort((a, b) => {
    if (!a.text || !b.text) return !a.text - !b.text;
    const order = isNaN(a.key - b.key) ? collator.compare(a.text, b.text) : a.key - b.key;
    return ascending ? order : -order;
  });
  body.replaceChildren(...entries.map((entry) => entry.row));
}

// A row stays if it holds every word typed.
function filterBy(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  const rows = [...input.closest(".card").querySelector("tbody").rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  input.nextElementSibling.textContent = input.value ? `${shown} of ${rows.length} rows` : "";
}

function copyFrom(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(
    () => (button.textContent = "copied"),
    () => (button.textContent = "selected"),
  );
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sortBy(target.closest("th"));
  if (target.matches(".copy")) copyFrom(target);
});
document.addEventListener("input", ({ target }) => filterBy(target));
