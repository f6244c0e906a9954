// A report has no server to search its list.
document.getElementById("filter").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const name of document.querySelectorAll("#list tbody th")) {
    const text = name.textContent.toLowerCase();
    name.parentElement.hidden = !words.every((word) => text.includes(word));
  }
});
