// The form works without this. It gathers files over several drops, and shows how far sending is.
const form = document.getElementById("upload");
const input = form.elements.files;
const [list, problem] = ["chosen", "not-sent"].map((id) => document.getElementById(id));
const bar = form.querySelector("progress");
const send = form.querySelector("button.primary");
const chosen = new Map();

function show() {
  const files = new DataTransfer();
  for (const file of chosen.values()) files.items.add(file);
  input.files = files.files;
  list.hidden = !chosen.size;
  list.replaceChildren(...[...chosen].map(([key, file]) => item(key, file)));
  const bytes = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
  const limit = Number(form.dataset.limitMb);
  const advice = `These files are over ${limit} MB. Zip them, or upload a shorter period.`;
  input.setCustomValidity(bytes > limit * 2 ** 20 ? advice : "");
}

function item(key, file) {
  const [row, remove] = ["li", "button"].map((tag) => document.createElement(tag));
  Object.assign(remove, { type: "button", className: "plain", textContent: "Remove" });
  remove.ariaLabel = `Remove ${file.name}`;
  remove.onclick = () => {
    chosen.delete(key);
    show();
    input.focus();
  };
  row.append(`${file.name} `, remove);
  return row;
}

function add(files) {
  for (const file of files) chosen.set(`${file.name} ${file.size}`, file);
  show();
}

function fail(words) {
  Object.assign(problem, { textContent: words, hidden: false });
  bar.hidden = true;
  send.disabled = false;
}

input.addEventListener("change", () => add([...input.files]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  add(event.dataTransfer.files);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const request = new XMLHttpRequest(); // `fetch` does not tell how much it has sent.
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
  request.onerror = () => fail("The files did not arrive. Check your connection and try again.");
  request.onload = () => {
    if (request.status < 400) return location.assign(request.responseURL);
    const said = request.response?.querySelector("main .error:not([hidden]), main .card p");
    fail(said?.textContent ?? `The server refused the files (${request.status}). They may be too large for it.`);
  };
  request.open("POST", form.action);
  request.responseType = "document";
  request.send(new FormData(form));
  [bar.hidden, problem.hidden, send.disabled] = [false, true, true];
});
