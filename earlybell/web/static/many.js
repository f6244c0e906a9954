// Counts the ticked students, and keeps their ticks when a live list is drawn again.
const main = document.querySelector("main");
const boxes = () => [...main.querySelectorAll("input[form=many]")];
const ticked = new Set(boxes().filter((box) => box.checked).map((box) => box.value));

function show() {
  for (const box of boxes()) box.checked = ticked.has(box.value);
  const count = new Set(boxes().filter((box) => box.checked).map((box) => box.value)).size;
  for (const all of main.querySelectorAll("[data-tick-all]")) {
    all.checked = count > 0 && boxes().every((box) => box.checked);
    all.indeterminate = count > 0 && !all.checked;
  }
  const bar = document.getElementById("many");
  if (!bar) return;
  bar.hidden = !boxes().length;
  bar.classList.toggle("in-use", count > 0);
  const status = bar.querySelector("[role=status]");
  const said = `${count} ticked`;
  if (status.textContent !== said) status.textContent = said;
}

main.addEventListener("change", ({ target }) => {
  const changed = "tickAll" in target.dataset ? boxes() : boxes().filter((box) => box === target);
  for (const box of changed) ticked[target.checked ? "add" : "delete"](box.value);
  show();
});
new MutationObserver(show).observe(main, { childList: true, subtree: true });
show();
