// Every page works without this. It keeps the parts marked data-live up to date.
const main = document.querySelector("main");
const stale = document.getElementById("stale");
const keysIn = (root) => [...root.querySelectorAll("[data-key]")].map((row) => row.dataset.key);
const known = new Set(keysIn(document));
const LEAST_GAP_MS = 1000;
let wanted = main.dataset.version;
let refreshing = false;

function swap(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement;
  // A link can be found again after the swap; anything else is left alone while it has focus.
  if (part.innerHTML === fresh.innerHTML || (focused && !focused.href)) return;
  part.replaceChildren(...fresh.childNodes);
  if (!focused) return;
  [...part.querySelectorAll("a")].find((a) => a.href === focused.href)?.focus({ preventScroll: true });
}

async function refresh() {
  if (refreshing || document.hidden) return;
  refreshing = true;
  try {
    const answer = await fetch(location.href);
    // Signed out, or no longer allowed: students must not stay on the screen.
    if (answer.redirected || [403, 404].includes(answer.status)) return location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const row of fresh.querySelectorAll("[data-key]")) {
      if (!known.has(row.dataset.key)) row.classList.add("new");
    }
    document.title = fresh.title;
    for (const part of document.querySelectorAll("[data-live]")) swap(part, fresh.getElementById(part.id));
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

document.getElementById("draft")?.addEventListener("input", ({ target }) => {
  const send = document.getElementById("send-draft");
  const body = encodeURIComponent(target.value.replaceAll("\n", "\r\n"));
  send.href = `${send.href.split("&body=")[0]}&body=${body}`;
});
