// Every page works without this. It keeps the parts marked data-live up to date,
// and takes students off the screen once the viewer may no longer see them.
import { keepTyping } from "./forms.js";

const main = document.querySelector("main");
const stale = document.getElementById("stale");
const keysIn = (root) => [...root.querySelectorAll("[data-key]")].map((row) => row.dataset.key);
const known = new Set(keysIn(document));
const LEAST_GAP_MS = 1000;
const SIGHT_CHECK_MS = 2000;
let wanted = main.dataset.version;
let refreshing = false;

// A page that answers a form takes its own address, so that a reload sends nothing again.
if (main.dataset.address) history.replaceState(null, "", main.dataset.address);

function swap(part, fresh) {
  if (!fresh || part.innerHTML === fresh.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement;
  const name = (each) => each.href ?? each.ariaLabel;
  const tables = () => [...part.querySelectorAll(".scroll")];
  const scrolled = new Map(tables().map((table) => [name(table), table.scrollLeft]));
  keepingFields(part, () => part.replaceChildren(...fresh.childNodes));
  for (const table of tables()) table.scrollLeft = scrolled.get(name(table)) ?? 0;
  if (!focused) return;
  const again = [...part.querySelectorAll("a, .scroll")].find((each) => name(each) === name(focused));
  again?.focus({ preventScroll: true });
}

async function fetchAllowed(address) {
  const answer = await fetch(address);
  // Signed out, or no longer allowed: students must not stay on the screen.
  const isSignedOut = new URL(answer.url).pathname === "/login";
  if (isSignedOut || [403, 404].includes(answer.status)) {
    main.replaceChildren();
    location.replace(location.pathname + location.search);
  }
  if (isSignedOut || !answer.ok) throw new Error(answer.statusText);
  return answer.text();
}

async function fetchPage() {
  return new DOMParser().parseFromString(await fetchAllowed(location.href), "text/html");
}

async function refresh() {
  if (refreshing || document.hidden) return;
  refreshing = true;
  try {
    const fresh = await fetchPage();
    for (const row of fresh.querySelectorAll("[data-key]")) {
      if (!known.has(row.dataset.key)) row.classList.add("new");
    }
    document.title = fresh.title;
    for (const part of document.querySelectorAll("[data-live]:not([data-live] *)")) swap(part, fresh.getElementById(part.id));
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  } finally {
    setTimeout(() => {
      refreshing = false;
      catchUp();
    }, LEAST_GAP_MS);
  }
}

function catchUp() {
  if (wanted === main.dataset.version || refreshing || document.hidden) return;
  main.dataset.version = wanted;
  refresh();
}

// Keeps what the tutor was typing, and had ticked, while a part of the page is replaced.
function keepingFields(part, replace) {
  const key = (field) => `${field.id} ${field.name} ${field.type === "checkbox" ? field.value : ""}`;
  const fields = () => [...part.querySelectorAll("textarea, select, input:not([type=hidden])")];
  const before = new Map(fields().map((field) => [key(field), field]));
  const focused = document.activeElement;
  replace();
  offerTickAll();
  for (const field of fields()) {
    const old = before.get(key(field));
    if (!old) continue;
    if (old.closest("details")?.open) field.closest("details").open = true;
    if (old.value !== old.defaultValue) field.value = old.value;
    field.checked = old.checked;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    if (old === focused) field.focus({ preventScroll: true });
  }
}

function replaceMain(fresh) {
  const parts = [...fresh.children].filter((part) => part.id !== stale.id);
  keepingFields(main, () => main.replaceChildren(stale, ...parts));
  main.dataset.sight = fresh.dataset.sight;
}

// "Tick all" needs this script, so a page comes with it hidden.
function offerTickAll() {
  for (const box of main.querySelectorAll("[data-tick-all]")) box.hidden = false;
}

offerTickAll();
main.addEventListener("change", ({ target }) => {
  if (!("tickAll" in target.dataset)) return;
  for (const box of target.closest("table").querySelectorAll("tbody .ticked input")) box.checked = target.checked;
});

// The bar for ticked students may be a hundred presses of Tab away.
main.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches(".ticked input")) return;
  event.preventDefault();
  main.querySelector(".many button")?.focus();
});

// The sight edition changes when anyone loses access or a student is forgotten, and at midnight.
async function checkSight() {
  try {
    if (!document.hidden && (await fetchAllowed("/sight")) !== main.dataset.sight) {
      replaceMain((await fetchPage()).querySelector("main"));
    }
  } catch {
    // The site is out of reach: the next check tries again.
  }
  setTimeout(checkSight, SIGHT_CHECK_MS);
}

if ("sight" in main.dataset) checkSight();

if (main.dataset.every) setInterval(refresh, main.dataset.every * 1000);

if (main.dataset.stream) {
  let stream;
  // A browser has few connections to a site, so a hidden tab gives its own back.
  const listen = () => {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource(main.dataset.stream);
    stream.onmessage = ({ data }) => {
      wanted = data;
      if (!stale.hidden) main.dataset.version = "";
      catchUp();
    };
    stream.onerror = () => {
      stream.close();
      refresh(); // The stream ends when its session does.
      setTimeout(() => refresh().then(listen), 3000);
    };
  };
  document.addEventListener("visibilitychange", listen);
  listen();
}

main.addEventListener("input", ({ target }) => {
  if (target.id !== "draft") return;
  const send = document.getElementById("send-draft");
  const body = encodeURIComponent(target.value.replaceAll("\n", "\r\n"));
  send.href = `${send.href.split("&body=")[0]}&body=${body}`;
});

keepTyping(main);
