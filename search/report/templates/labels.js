// Sorts and filters the table of labels. Names are only ever read and compared as text.
"use strict";
const table = document.getElementById("labels");
const rows = [...table.tBodies[0].rows];
const headers = [...table.querySelectorAll("thead th")];
const search = document.querySelector("#filter input");
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKC").toLowerCase();

function filter() {
  const wanted = folded(search.value.trim());
  for (const row of rows) row.hidden = !folded(row.cells[0].textContent).includes(wanted);
  const shown = rows.filter((row) => !row.hidden).length;
  document.querySelector("#filter output").textContent =
    `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} shown`;
  table.parentElement.scrollTop = 0;
}

function sortBy(column) {
  const sign = headers[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const header of headers) header.removeAttribute("aria-sort");
  headers[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[column].textContent;
  const number = (row) => Number(text(row).replaceAll(",", ""));
  const byName = (a, b) => sign * collator.compare(text(a), text(b));
  // A dash is no number, and goes last in either direction.
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
  const sorted = [...rows].sort(column ? byNumber : byName);
  table.tBodies[0].replaceChildren(...sorted);
  table.parentElement.scrollTop = 0;
}

headers.forEach((header, column) => {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortBy(column));
  header.append(button);
});
search.addEventListener("input", filter);
document.getElementById("filter").hidden = false;
filter();
