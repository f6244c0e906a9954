// A report has no server, so this sorts and filters its tables. web/table.py has already worked out
// each cell's place in its column's order, and the filters that each row passes.
const PLAIN = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", æ: "ae", œ: "oe", þ: "th", ß: "ss", ς: "σ" };
const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{Cf}'`‘’ʻʼ]/gu, "").replace(/./gu, (letter) => PLAIN[letter] ?? letter);

for (const listing of document.querySelectorAll(".listing:has(table)")) {
  const body = listing.querySelector("tbody");
  const rows = [...body.rows];
  const form = listing.querySelector("form");
  const count = listing.querySelector(".pager");

  form?.addEventListener("submit", (event) => event.preventDefault());
  form?.addEventListener("input", () => {
    const words = folded(form.querySelector("[type=search]").value).split(/[\s,;.<>()"‐-―-]+/);
    const chosen = [...form.querySelectorAll("select")].filter((menu) => menu.value);
    for (const row of rows) {
      const passes = JSON.parse(row.dataset.passes);
      const text = folded(row.dataset.text);
      row.hidden = !(
        words.every((word) => text.includes(word)) && chosen.every((menu) => passes.includes(`${menu.name}=${menu.value}`))
      );
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = `${shown} of ${rows.length} match.`;
    count.hidden = shown === rows.length;
  });

  listing.querySelector("thead").addEventListener("click", ({ target }) => {
    if (!target.matches(".sort")) return;
    const heading = target.parentElement;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : "highFirst" in target.dataset;
    for (const each of heading.parentElement.cells) each.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const place = (row) => {
      const { place } = row.cells[heading.cellIndex].dataset;
      return place === undefined ? rows.length : descending ? -place : +place;
    };
    body.append(...[...rows].sort((one, other) => place(one) - place(other)));
  });
}
