// Sorts and filters the table of annotators. It moves and hides the rows that are there, and writes no markup.
addEventListener("DOMContentLoaded", () => {
  const section = document.getElementById("annotators");
  if (!section) return;
  const body = section.querySelector("tbody");
  const headers = [...section.querySelectorAll("th")];
  const search = section.querySelector("input");
  const more = section.querySelector(".more");
  const asText = new Intl.Collator("en", { numeric: true }).compare;
  const asNumbers = (first, second) => first - second;
  let rows = [...body.rows];
  let shown = Number(section.dataset.shown);

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const isWanted = (cell) => cell.textContent.toLowerCase().includes(wanted);
    const found = rows.filter((row) => isWanted(row.cells[0]) || isWanted(row.cells[1]));
    const visible = found.slice(0, shown);
    for (const row of visible) row.hidden = false;
    body.replaceChildren();
    for (const row of visible) body.append(row);
    more.hidden = found.length <= shown;
    const [part, all] = [visible.length, found.length].map((count) => count.toLocaleString("en"));
    section.querySelector("[role=status]").textContent = `${part} of ${all} shown`;
  }

  // Empty cells come last in either direction.
  function sortBy(header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const hasNumbers = "numbers" in header.dataset;
    const compare = hasNumbers ? asNumbers : asText;
    const keyed = rows.map((row) => {
      const text = row.cells[header.cellIndex].textContent;
      return { row, isEmpty: !text, key: hasNumbers ? parseFloat(text.replaceAll(",", "")) || 0 : text };
    });
    keyed.sort((first, second) => first.isEmpty - second.isEmpty || sign * compare(first.key, second.key));
    rows = keyed.map((each) => each.row);
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    show();
  }

  for (const header of headers) header.addEventListener("click", () => sortBy(header));
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    shown *= 2;
    show();
  });
});
