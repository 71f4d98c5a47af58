// Numbers sort from the largest, and texts from A. A second click turns the order round.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before === null ? numeric : before === "ascending";
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

    const body = heading.closest("table").tBodies[0];
    const keyed = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: numeric ? Number(cell.dataset.value) : cell.textContent };
    });
    const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    keyed.sort((a, b) => (descending ? -1 : 1) * compare(a.key, b.key));
    body.replaceChildren();
    for (const { row } of keyed) body.append(row);
  });
}
